# Shells and other interpreters.

- program: sh, dash, ash, yash, posh, hush
  options: &shell -c -s -o= +o= -O= +O= - --rcfile,--init-file=code --help,--version:query
  operands: rest
  traits: [late-values, plus-options]
  run: shell

- program: bash, rbash, zsh, ksh, mksh
  options: *shell
  operands: rest
  traits: [late-values, plus-options, extended]
  run: shell

- program: fish, csh, tcsh, nu, xonsh, elvish
  options: -c,--command,--commands -C,--init-command=code --help,--version:query
  operands: rest
  run: other-shell

- program: python, pypy, py, ipython
  options: -c=rest -m=command -i -W= -X= -V,--version,-h,--help:query
  operands: rest
  run: interpreter

- program: node, nodejs, tsx, ts-node
  options: >-
    -e,--eval,-p,--print=code -pe=code -i,--interactive -r,--require,--import,--loader=guess -C,--conditions=
    --env-file=key --input-type= --test,--run -v,--version,-h,--help:query
  operands: rest
  run: interpreter

- program: perl
  options: -e,-E=code -i?inplace -I=guess -M,-m? -F? -C? -x? -v,-V,-h:query
  operands: rest
  run: interpreter

- program: ruby
  options: -e=code -i?inplace -I=guess -r= -C=dir -F? -x? --version,-h:query
  operands: rest
  run: interpreter

- program: php
  options: -r,-B,-R,-E=code -f=rest -S=rest -c=read -d= -v,--version,-m,-h:query
  operands: rest
  run: interpreter

- program: lua, luajit, rscript, julia, osascript, tclsh, expect, groovy, elixir, swift, jshell
  options: -e,-E,-c,--eval=code -l= --version,-h,--help:query
  operands: rest
  run: interpreter

- program: deno eval, timeit
  operands: code

- program: deno run
  options: -c,--config=read
  operands: rest
  run: interpreter

- program: deno repl
  run: unread

- program: at, batch
  options: -f=code -q= -t= -l,-d,-r,-c:query
  operands: text...
  traits: login

- program: gdb, lldb
  options: -ex,-iex,-eval-command,-o=code
  traits: one-dash

- program: vi, vim, nvim, ex, view
  options: -c,--cmd=code -S,-u=read --version:query
  operands: write...

- program: awk, gawk, mawk, nawk
  options: -e,--source=pattern -f,--file=patternfile -i,--include= -F,--field-separator= -v,--assign=
  operands: pattern read...
  run: awk

- program: sed, gsed
  options: -e,--expression=pattern -f,--file=patternfile -i,-I,--in-place?inplace -l,--line-length=
  operands: pattern read...
  traits: abbreviates
  run: sed
