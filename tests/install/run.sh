#!/bin/sh
# Installs graphcc, from the tree and from the Debian package, and uses each copy as a user would.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

sh packaging/install.sh "$work/prefix"
dpkg-deb --extract build/graphcc_*.deb "$work/package"
dpkg-deb --field build/graphcc_*.deb Depends | grep -q libjansson
mkdir "$work/my project"
cp -r samples/digits samples/library samples/custom_operator tests/install/CMakeLists.txt \
    "$work/my project"
cp tests/install/use.sh "$work"

# The package has no debugging information, so it has no reason to name the source tree.
if grep -rlF "$PWD/" "$work/package"; then
    echo "These files name the source tree." && exit 1
fi

# Where the system allows it, the source tree is out of sight as well.
export SOURCE_TREE="$PWD"
cd "$work"
set -- sh use.sh "$work/prefix" "$work/package/usr"
if unshare --map-root-user --mount mount -t tmpfs none "$SOURCE_TREE" 2>/dev/null; then
    unshare --map-root-user --mount sh -c 'mount -t tmpfs none "$SOURCE_TREE" && "$@"' sh "$@"
else
    echo "Skipped hiding the source tree: this system allows no private mounts."
    "$@"
fi
echo "Both installed copies work."
