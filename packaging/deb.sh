#!/bin/sh
# Builds build/graphcc_VERSION_ARCHITECTURE.deb. $DEBFULLNAME and $DEBEMAIL name its maintainer.
set -eu
umask 022

root=build/deb
documents=$root/usr/share/doc/graphcc
rm -rf $root build/graphcc_*.deb
DESTDIR=$root sh packaging/install.sh /usr

strip $root/usr/bin/graphcc $root/usr/lib/libgraphcc.so.0
strip --strip-debug $root/usr/lib/libgraphcc.a
gzip -9n $root/usr/share/man/*/*
mv $documents/LICENSE $documents/copyright
cat >>$documents/copyright <<EOF

The tool and the libraries may hold libtcc, which is under the GNU Lesser General
Public License: see /usr/share/common-licenses/LGPL-2.1 and Debian's tcc package.
Generated files hold none of it.
EOF

install -d $root/DEBIAN
(cd $root && find usr -type f | LC_ALL=C sort | xargs md5sum) >$root/DEBIAN/md5sums
echo 'activate-noawait ldconfig' >$root/DEBIAN/triggers
cat >$root/DEBIAN/control <<EOF
Package: graphcc
Version: $(build/graphcc --version | cut -d' ' -f2)
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-graphcc} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk $root/usr | cut -f1)
Depends: libc6 (>= $(getconf GNU_LIBC_VERSION | cut -d' ' -f2)), libjansson4
Recommends: gcc | c-compiler, libc6-dev, libjansson-dev, libhdf5-103-1 | libhdf5-dev, libminizip1
Suggests: libclang-dev
Section: devel
Priority: optional
Description: compiler from neural networks to plain C
 graphcc compiles an ONNX, TFLite or Keras model, a JSON graph or a Tile program into one C
 file that needs no runtime and no heap. It can also run the model in process.
EOF
dpkg-deb --root-owner-group -Zgzip --build $root build
