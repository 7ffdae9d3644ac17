# Defines module and ml, unless the shell has a module command.
if not functions -q module
    function module
        if status is-interactive; and isatty stderr
            begin
                $SITEBOX_MODULES/modulecmd fish $argv 2>&3 | source
            end 3>&1
        else
            $SITEBOX_MODULES/modulecmd fish $argv | source
        end
    end
    function ml
        module ml $argv
    end
    complete -c module -c ml -f -a '($SITEBOX_MODULES/modulecmd complete (commandline -cp))'
    complete -c module -n '__fish_seen_subcommand_from use unuse' -F
end
