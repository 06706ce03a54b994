# Bash completion for graphcc. The commands, the options and their values come from its help.

_graphcc() {
    local tool=$1 word=$2 previous=$3 commands command=compile given options value
    [[ $tool == "~/"* ]] && tool=$HOME/${tool#"~/"}
    commands=$("$tool" --help 2>/dev/null | sed -n 's/^ \{7\}graphcc \([a-z]*\).*/\1/p')
    for given in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $given && $'\n'$commands$'\n' == *$'\n'"$given"$'\n'* ]]; then
            command=$given
            break
        fi
    done
    options=$("$tool" "$command" --help 2>/dev/null | grep '^  -')
    value=$(awk -v flag="$previous" '$1 == flag && $2 ~ /\|/ { print $2 }' <<<"$options")

    # Where nothing is offered, the shell falls back on file names.
    COMPREPLY=()
    if [[ $value ]]; then
        mapfile -t COMPREPLY < <(compgen -W "${value//|/ }" -- "$word")
    elif [[ $word == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$(awk '{ print $1 }' <<<"$options")" -- "$word")
    elif ((COMP_CWORD == 1)); then
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$word"; compgen -f -- "$word")
    fi
}
complete -o default -F _graphcc graphcc
