# Bash completion for troupe. It reads the commands and flags from the help, so it knows those of any release.
# Where it has nothing to offer, bash completes file names.

_troupe() {
    local troupe=$1 word=$2 choices=
    if ((COMP_CWORD == 1)); then
        choices="--help --version $("$troupe" --help 2>/dev/null | awk '/^example/ { exit } /^  [a-z]/ { print $1 }')"
    elif [[ $word == -* ]]; then
        choices=$("$troupe" "${COMP_WORDS[1]}" --help 2>/dev/null | awk '/^  -/ { print $1 }')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _troupe troupe
