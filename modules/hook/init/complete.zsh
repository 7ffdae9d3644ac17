if (( $+functions[compdef] )); then
	_sitebox_complete_module() {
		compadd -- ${(f)"$("$SITEBOX_MODULES/modulecmd" complete "$LBUFFER")"} || _files
	}
	compdef _sitebox_complete_module module ml
else
	_sitebox_complete_module() {
		local line point
		read -l line
		read -ln point
		reply=(${(f)"$("$SITEBOX_MODULES/modulecmd" complete "${line[1,point-1]}")"})
	}
	compctl -K _sitebox_complete_module + -f module ml
fi
