# The backquotes hold an alias alone. With any quotes inside them, tcsh would expand braces and split words in their output.
eval "`_sitebox_modulecmd`"
