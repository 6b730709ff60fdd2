# Groups of programs that the rules of builtin:coding read, as c.kinds.

# Its arguments are only printed, searched for or written about, so a dangerous word in them is a mention.
- kinds: mentions
  program: >-
    echo, printf, cat, head, tail, ls, cd, wc, grep, egrep, rg, ag, sed, awk, jq, git, gh, man, write-host,
    write-output, select-string, findstr

# It shows the names in a folder, or passes them on, and opens no file below that folder.
- kinds: lists
  program: >-
    find, fd, ls, du, tree, head, tail, wc, sort, echo, cd, which, true, get-childitem, where-object, sort-object,
    select-object, measure-object, foreach-object, format-table, format-list, out-string

# What it deletes is still there under another name.
- kinds: moves
  program: mv, move-item, rename-item

# What it deletes is gone.
- kinds: deletes
  program: rm, rimraf, shred, find, rsync, tar, remove-item, robocopy

# It deletes a whole folder, without picking among its files.
- kinds: deletes-folders
  program: rm, rimraf, remove-item, robocopy

# It gives a file another name, through which the file can be changed.
- kinds: links
  program: ln, link, mount

- kinds: changes-permissions
  program: chmod, chown, chgrp, setfacl, chattr

- kinds: database-client
  program: psql, pg_dump, pgcli, mysql, mariadb, mongosh, redis-cli

- kinds: coding-agent
  program: claude, claude-code, codex, cursor-agent

- kinds: kills
  program: kill, pkill, killall, taskkill, stop-process

# It finds or controls processes, services or containers by name.
- kinds: controls-processes
  program: >-
    kill, pkill, killall, pgrep, pidof, systemctl, service, launchctl, docker, docker-compose, podman, taskkill,
    stop-process, get-process
