#!/bin/sh
# Starts the agent of this machine's node again from the new binary, unless someone has stopped it. Its jobs go on.
unset SITEBOX_DIR
node=/var/lib/sitebox
if [ -e $node/node.toml ] && { [ -e $node/agent.pid ] || [ ! -e /etc/systemd/system/sitebox.service ]; }; then
  /usr/bin/sitebox restart || echo "sitebox is installed, but its agent has not started" >&2
fi
