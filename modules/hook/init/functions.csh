# Defines module and ml, unless the shell has a module command. With source, redirections apply as they do to any command.
if ("`alias module`" == "") then
	alias _sitebox_modulecmd '"$SITEBOX_MODULES/modulecmd" $argv:q || echo set status = 1'
	alias module 'source "$SITEBOX_MODULES/init/module.csh" tcsh'
	alias ml 'source "$SITEBOX_MODULES/init/module.csh" tcsh ml'
	if ($?prompt) complete {module,ml} 'n@{use,unuse}@d@' 'p@*@`$SITEBOX_MODULES:q/modulecmd complete $COMMAND_LINE:q`@'
endif
