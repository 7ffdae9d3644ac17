package main

import (
	"fmt"
	"strings"
)

// words lists the ways to begin an option of a command.
func (c command) words() string {
	words := []string{"--help"}
	for _, o := range c.options() {
		for _, name := range o.names {
			if o.takesValue && strings.HasPrefix(name, "--") {
				name += "="
			}
			words = append(words, name)
		}
	}
	return strings.Join(words, " ")
}

func namesOf(commands []command, onlyLinked bool) string {
	var names []string
	for _, c := range commands {
		if c.linked || !onlyLinked {
			names = append(names, c.name)
		}
	}
	return strings.Join(names, " ")
}

func bash(commands []command) string {
	var cases strings.Builder
	for _, c := range commands {
		fmt.Fprintf(&cases, "    %s) words='%s' ;;\n", c.name, c.words())
	}
	return fmt.Sprintf(`_sitebox() {
  local command=${1##*/} words=
  if [[ $command == sitebox ]]; then
    command=${COMP_WORDS[1]}
    ((COMP_CWORD > 1)) || command=help
  fi
  [[ $command == help || $2 == -* ]] || return 0
  case $command in
    help) words='help %s' ;;
%s  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
  [[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace 2>/dev/null || true
}
complete -o default -F _sitebox sitebox
# A name that is another program's keeps its own completion.
for _sitebox_name in %s; do
  [[ ! /usr/local/bin/$_sitebox_name -ef /usr/bin/sitebox && ! /usr/local/bin/$_sitebox_name -ef /usr/local/bin/sitebox ]] ||
    complete -o default -F _sitebox "$_sitebox_name"
done
unset _sitebox_name
`, namesOf(commands, false), &cases, namesOf(commands, true))
}

func zsh(commands []command) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	var list, cases strings.Builder
	for _, c := range commands {
		fmt.Fprintf(&list, "    %s\n", quote(c.name+":"+c.summary))
		fmt.Fprintf(&cases, "  %s) choices=(\n", c.name)
		for _, o := range c.options() {
			for _, name := range o.names {
				fmt.Fprintf(&cases, "    %s\n", quote(name+":"+o.meaning))
			}
		}
		cases.WriteString("  ) ;;\n")
	}
	return fmt.Sprintf(`#compdef sitebox %s
local command=${words[1]:t} choices
if [[ $command == sitebox ]]; then
  command=$words[2]
  (( CURRENT > 2 )) || command=help
fi
[[ $command == help || $PREFIX == -* ]] || { _files; return }
case $command in
  help) choices=(
%s  ) ;;
%sesac
_describe $command choices
`, namesOf(commands, true), &list, &cases)
}

func fish(commands []command) string {
	quote := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace
	var b strings.Builder
	for _, c := range commands {
		fmt.Fprintf(&b, "complete -c sitebox -f -n __fish_use_subcommand -a %s -d '%s'\n", c.name, quote(c.summary))
		for _, o := range c.options() {
			fmt.Fprintf(&b, "complete -c sitebox -n '__fish_seen_subcommand_from %s'", c.name)
			for _, name := range o.names {
				switch bare := strings.TrimLeft(name, "-"); {
				case strings.HasPrefix(name, "--"):
					b.WriteString(" -l " + bare)
				case len(bare) == 1:
					b.WriteString(" -s " + bare)
				default:
					b.WriteString(" -o " + bare)
				}
			}
			if o.takesValue {
				b.WriteString(" -r")
			}
			fmt.Fprintf(&b, " -d '%s'\n", quote(o.meaning))
		}
	}
	return b.String()
}
