// What the tool offers to build systems and terminals, and that its manual keeps up with it.
#include "tests/cli/fixtures.h"

#define ODD_NAME "w $1 #2: a.npy"

static Folder folder_with_weight_file(Context *context) {
    Folder folder = sample_folder(context);
    write_tensor(folder, ODD_NAME, "float32[2]", VALUES(3, 4));
    folder_write_json(folder, "scale.json",
                      "{'graphcc': 1, 'inputs': [{'name': 'x', 'dtype': 'float32', 'shape': [2]}],"
                      " 'constants': [{'name': 'w', 'file': '" ODD_NAME "'}], 'outputs': ['y'],"
                      " 'nodes': [{'op': 'multiply', 'inputs': ['x', 'w'], 'outputs': ['y']}]}");
    return folder;
}

CONTEXT_TEST(tooling, a_depfile_makes_ninja_follow_every_file_that_was_read) {
    Folder folder = folder_with_weight_file(context);
    folder_write(folder, "build.ninja",
                 "rule graphcc\n  command = graphcc $in --const x=a.npy -o $out --depfile m.d\n"
                 "  depfile = m.d\nbuild m.c: graphcc scale.json\n");
    EXPECT_CONTAINS(shell_ok(folder, "ninja >log && ninja"), "no work to do");
    cr_expect_str_eq(folder_read(folder, "m.d"),
                     "m.c: scale.json \\\n  w\\ $$1\\ \\#2\\:\\ a.npy \\\n  a.npy\n");
    EXPECT_CONTAINS(shell_ok(folder, "touch -d tomorrow '" ODD_NAME "' && ninja -n"), "graphcc");
}

CONTEXT_TEST(tooling, a_depfile_replaces_nothing_else_and_needs_success) {
    Folder folder = folder_with_weight_file(context);
    const char *before = shell_ok(folder, "cksum *");
    const char *compile = "graphcc scale.json --const x=a.npy";
    expect_refusal(shell(folder, "%s -o m.c --depfile a.npy", compile), 2, "would overwrite");
    expect_refusal(shell(folder, "%s -o m.c --depfile m.h", compile), 2, "is an output");
    expect_refusal(shell(folder, "%s -o no/m.c --depfile m.d", compile), 1, "no/m.c");
    cr_expect_str_eq(shell_ok(folder, "cksum *"), before);
}

// The model comes through a pipe, which holds it back until the progress has been seen.
CONTEXT_TEST(tooling, progress_shows_on_a_terminal_alone) {
    Folder folder = sample_folder(context);
    shell_ok(folder, "mkfifo slow.json && touch seen &&"
                     "(TERM=xterm script -qefc 'graphcc slow.json -o m.c' seen &"
                     " for k in $(seq 600); do grep -q reading seen && break; sleep 0.1; done;"
                     " cat dense.json >slow.json; wait $!)");
    EXPECT_CONTAINS(folder_read(folder, "seen"), "graphcc: reading the model... 0 s\r\033[K");
    Outcome piped = shell(folder, "(sleep 0.7; cat dense.json) >slow.json &"
                                  "TERM=xterm graphcc slow.json -o m.c");
    cr_expect(piped.status == 0 && !*piped.errors, "%s", piped.errors);
}

CONTEXT_TEST(tooling, the_manual_has_every_command_and_option) {
    const char *missing = shell_ok(
        folder_new(context),
        "graphcc --help | sed -n 's/^ \\{7\\}graphcc \\([a-z]*\\).*/\\1/p' >commands &&"
        "test $(wc -l <commands) -ge 6 && for command in compile $(cat commands); do"
        "  graphcc $command --help | awk '/^  -/ { print $1 }'; done | sort -u - commands >words &&"
        "grep -q -x -e --dim words && while read -r word; do"
        "  grep -q -w -e \"$word\" \"$ROOT/docs/command-line.md\" || echo \"$word\"; done <words");
    cr_expect_str_eq(missing, "", "docs/command-line.md lacks:\n%s", missing);
}
