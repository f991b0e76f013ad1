# shellcheck shell=bash
# Completion for metrihost. Commands, options and events come from the program itself.

# Offers the lines of standard input that begin with the word, less its part $1, which they keep.
# They are never expanded, as those of `compgen -W` would be: a name may come from anywhere.
_metrihost_offer() {
    local kept=${1-} line
    # Bash replaces only what follows the last colon or equals sign.
    local settled=${cur%"${cur##*[:=]}"}
    while IFS= read -r line; do
        line=$kept$line
        [[ $line == "$cur"* ]] && COMPREPLY+=("${line#"$settled"}")
    done
}

_metrihost_commands() {
    "$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'
}

# Lines such as "-e --event LIST" and "- --json": letter, name, and the value if it takes one.
_metrihost_options() {
    "$program" "$1" --help |
        sed -En 's/^  (-(.), | {4})(--[a-z-]+)( [A-Z][^ ]*)?.*/-\2 \3\4/p'
}

_metrihost_events() {
    "$program" list --json |
        awk -F '"' '$2 == "name" { name = $4 } $2 == "available" && /true/ { print name }'
}

_metrihost_value() {
    case $1 in
    --event) _metrihost_offer "${cur%"${cur##*,}"}" < <(_metrihost_events 2>/dev/null) ;;
    --format)
        _metrihost_offer < <("$program" "$command" --help |
            sed -n 's/.*--format FORMAT *\([^;]*\).*/\1/p' | tr -s ', ' '\n' | grep -vx or)
        ;;
    --set)
        local sets
        sets=$(dirname "$(realpath "$(type -P "$program")")")/../share/metrihost/sets
        _metrihost_offer < <(basename -s .set "$sets"/*.set)
        [[ $cur != */* ]] || _filedir
        ;;
    --pid) _pids ;;
    --user) _metrihost_offer < <(compgen -u) ;;
    --output | --html | --svg | --plugin) _filedir ;;
    esac
}

_metrihost() {
    local cur prev words cword split
    _init_completion -s -n : || return
    local program=${1/#\~/$HOME} command=${words[1]}
    if ((cword == 1)) || [[ $command == help ]]; then
        _metrihost_offer < <(_metrihost_commands && printf '%s\n' --help --version)
        return
    fi

    local letter name value names=(--help)
    local -A with_value=()
    while read -r letter name value; do
        names+=("$name")
        [[ ! $value ]] || with_value+=(["$letter"]=$name ["$name"]=$name)
    done < <(_metrihost_options "$command" 2>/dev/null)

    # After its own options, `run` takes a command line, which completes as it would alone.
    local i=2
    while [[ $command == run ]] && ((i < cword)) && [[ ${words[i]} == -?* ]]; do
        [[ ${words[i++]} != -- ]] || break
        [[ ! ${with_value[${words[i - 1]}]-} || ${words[i]} == -- ]] || ((++i))
    done
    if [[ $command == run ]] && ((i < cword)); then
        _metrihost_wrapped "$i"
    elif [[ $prev && ${with_value[$prev]-} && $cur != -* ]]; then
        _metrihost_value "${with_value[$prev]}"
    elif [[ $split == true ]]; then
        return
    elif [[ $cur == -* && $prev != -- ]]; then
        _metrihost_offer < <(printf '%s\n' "${names[@]}")
    else
        case $command in
        run) _metrihost_wrapped "$cword" ;;
        list) _metrihost_value --event ;;
        mark) ((cword > 2)) || _metrihost_offer < <(printf '%s\n' begin end) ;;
        selftest) _metrihost_offer < <("$program" selftest --list | cut -d " " -f 1) ;;
        *) _filedir ;;
        esac
    fi
}

# $1 is an index of `words`. COMP_WORDS has the same text, but split at colons and equals signs too.
_metrihost_wrapped() {
    local IFS='' offset=0
    local before="${words[*]:0:$1}"
    while ((offset < COMP_CWORD)) && [[ "${COMP_WORDS[*]:0:offset}" != "$before" ]]; do
        ((++offset))
    done
    IFS=$' \t\n'
    _command_offset "$offset"
}

complete -F _metrihost metrihost
