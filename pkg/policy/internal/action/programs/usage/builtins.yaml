# The shell's own commands, and programs that only print.

- program: cd, chdir
  operands: text...
  traits: builtin
  run: cd

- program: pushd
  operands: text...
  traits: builtin
  run: cd

- program: popd
  operands: text...
  traits: builtin
  run: cd

- program: pwd
  operands: text...
  run: pwd

- program: echo
  operands: rest
  run: echo

- program: printf
  options: -v=
  operands: rest
  traits: builtin
  run: printf

- program: eval
  operands: rest
  traits: builtin
  run: eval

- program: source, .
  operands: rest
  traits: builtin
  run: source

- program: command
  options: -v,-V:query
  operands: command
  traits: builtin

- program: builtin
  operands: command
  traits: builtin

- program: exec
  options: -a=
  operands: command

- program: alias
  operands: text...
  traits: builtin
  run: alias

- program: trap
  options: -l,-p:query
  operands: text...
  traits: builtin
  run: trap

- program: hash
  options: -p=code
  operands: text...

- program: enable
  options: -f=code -n
  operands: code...

- program: fc
  options: -l:query
  operands: text...
  run: unread

- program: compgen, complete, bind
  options: -C,-x=shell -W=code
  operands: text...

- program: exit
  operands: text...
  traits: builtin
  run: exit

- program: break, continue, return
  operands: text...
  traits: builtin
  run: jump

- program: declare, typeset, local, export, readonly, nameref
  options: -f,-F -i -l,-c -n -r -u
  operands: text...
  traits: [builtin, plus-options]
  run: declare

- program: read
  options: -a= -d= -i= -n= -N= -p= -t= -u=
  operands: text...
  traits: builtin
  run: read

- program: mapfile, readarray
  options: -C=shell -c= -d= -n= -O= -s= -u=
  operands: text...
  traits: builtin
  run: read

- program: unset, getopts, let
  operands: text...
  traits: builtin
  run: read

- program: set
  options: -o= +o=
  operands: rest
  traits: [builtin, plus-options, late-values]
  run: set

- program: shift
  operands: text...
  traits: builtin
  run: shift

- program: test, [
  operands: rest
  traits: one-dash
  run: test

- program: 'true, false, :'
  operands: text...

- program: which
  operands: text...
  run: which

- program: >-
    type, whereis, whatis, man, help, basename, dirname, seq, sleep, expr, tr, yes, wait, kill, pkill,
    pgrep, killall, printenv, umask, ulimit, shopt, unalias
  operands: text...

# A tree that was clean is still clean after these.
- program: >-
    cd, pushd, popd, pwd, echo, printf, true, false, :, test, [, set, export, sleep, date, ls, cat, head, tail, wc,
    grep, command, exec, env, sudo, time, timeout, nice, nohup, sh, bash, zsh, dash
  traits: keeps-tree
