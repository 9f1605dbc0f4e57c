# Bash completion for hrex. Commands and options come from its --help, so they are never out of date.
_hrex() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices
    case $previous in
    --device) choices='auto cpu cuda' ;;
    *)
        if [ "$COMP_CWORD" = 1 ]; then
            choices=$("$1" --help | awk '/^  [a-z-]/ { print $1 }')
        elif [[ $word == -* ]]; then
            choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | awk '/^  --/ { print $1 }')
        elif [[ $previous == --* ]]; then
            choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null |
                awk -v flag="$previous" '$1 == flag && gsub(/\|/, " ", $2) { print $2 }')
        fi
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}
complete -o default -F _hrex hrex
