# Programs whose purpose is to run another.

- program: env
  options: '- -i,--ignore-environment -u,--unset= -C,--chdir=dir -a,--argv0= -P= -S,--split-string=rest'
  operands: command
  traits: [assigns, abbreviates]
  run: env

- program: sudo, doas, run0, pkexec
  options: >-
    -u,--user= -g,--group= -h,--host= -p,--prompt= -C,--close-from= -D,--chdir=dir -R,--chroot= -r,--role=
    -t,--type= -T,--command-timeout= -U,--other-user= -a= -c= -e,--edit -i,--login -s,--shell -E --preserve-env?
    -l,--list,-v,--validate,-V,--version:query
  operands: command
  traits: [assigns, abbreviates]
  run: sudo

- program: su, runuser, sg
  options: '- -c,--command,--session-command=shell -s,--shell=code -g,--group= -G,--supp-group= -u,--user= -w='
  operands: text...
  traits: [login, dash-command, abbreviates]

- program: >-
    nohup, setsid, busybox, toybox, chronic, unbuffer, noglob, nocorrect, fakeroot, torsocks, catchsegv,
    valgrind, winpty, firejail, dbus-run-session, systemd-inhibit
  operands: command

- program: time
  options: -f,--format= -o,--output=write
  operands: command
  traits: abbreviates

- program: timeout, gtimeout
  options: -k,--kill-after= -s,--signal=
  operands: text command
  traits: abbreviates

- program: nice
  options: -n,--adjustment=
  operands: command
  traits: abbreviates

- program: ionice
  options: -c,--class= -n,--classdata= -p,--pid,-P,--pgid,-u,--uid:query
  operands: command
  traits: abbreviates

- program: stdbuf
  options: -i,--input= -o,--output= -e,--error=
  operands: command
  traits: abbreviates

- program: taskset, chrt
  options: -p,--pid:query
  operands: text command

- program: gosu, su-exec, setarch, faketime, repeat
  operands: text command

- program: caffeinate
  options: -t= -w=
  operands: command

- program: arch, xcrun
  options: -arch,-sdk,-toolchain,-e= -f,-find:query
  operands: command
  traits: one-dash

- program: sandbox-exec
  options: -f=read -n= -p= -D=
  operands: command

- program: strace, ltrace
  options: -o,--output=write -e= -p= -s= -u= -E= -a= -b= -I= -P= -S= -X=
  operands: command

- program: proxychains
  options: -f=read
  operands: command

- program: sshpass
  options: -f=key -p= -d= -P=
  operands: command

- program: xvfb-run
  options: -e,--error-file=write -f,--auth-file=write -n,--server-num= -p= -s,--server-args= -w,--wait=
  operands: command

- program: setpriv
  options: --reuid,--regid,--groups,--inh-caps,--bounding-set=
  operands: command

- program: systemd-run
  options: -u,--unit= -p,--property= -E,--setenv= --uid,--gid= --working-directory=dir
  operands: command

- program: unshare
  options: -w,--wd=dir -R,--root= -S,--setuid= -G,--setgid=
  operands: command
  traits: login

- program: nsenter
  options: -t,--target= -S,--setuid= -G,--setgid=
  operands: command
  traits: [login, elsewhere]

- program: chroot
  options: --userspec,--groups=
  operands: read command
  traits: [login, elsewhere, abbreviates]

- program: wsl
  options: -d,--distribution= -u,--user= --cd=dir -e,--exec=command -l,--list:query --unregister,--export,-t,--terminate,-s=
  operands: line
  traits: login

- program: flock
  options: -c,--command=shell -w,--wait,--timeout= -E,--conflict-exit-code=
  operands: guess command
  traits: abbreviates

- program: script
  options: -c,--command=shell -t? -T,-I,-O,-B=write
  operands: write command
  traits: login

- program: watch
  options: -n,--interval= -d,--differences? -q,--equexit= -x,--exec
  operands: line
  run: watch

- program: entr
  operands: line

- program: hyperfine
  options: -p,--prepare,-s,--setup,-c,--cleanup=shell -w,--warmup= -r,--runs= -n,--command-name=
  operands: shell...

- program: nix-shell
  options: --run,--command=shell

- program: screen
  options: -S= -c=read -p= -X=code -ls,-list,-r:query
  operands: command

- program: tmux
  options: -c=shell -L= -S=write -f=read
  traits: own-options

- program: >-
    tmux new, tmux new-session, tmux new-window, tmux neww, tmux split-window, tmux splitw, tmux run, tmux
    run-shell
  options: -s= -n= -t= -c=dir -e= -x= -y= -l= -F=
  operands: line

- program: tmux send, tmux send-keys
  options: -t= -N=
  operands: rest
  run: send-keys

- program: aws-vault exec, op run, doppler run, dotenv, dotenvx run, infisical run, watchexec, bwrap
  traits: dash-command

- program: direnv exec
  operands: guess command

- program: xargs, gxargs
  options: >-
    -0,--null -a,--arg-file=read -d,--delimiter= -E= -e,--eof? -I,-J= -i,--replace? -L= -l,--max-lines?
    -n,--max-args= -P,--max-procs= -s,--max-chars= -R= -S= --process-slot-var=
  operands: rest
  traits: abbreviates
  run: xargs

- program: parallel
  options: >-
    -j,--jobs,-P= -n,--max-args,-N,-L= -a,--arg-file=read -S,--sshlogin=url -d,--delimiter= -C,--colsep= -I=
    --joblog,--results=write --timeout,--delay,--retries,--halt= --version:query
  operands: rest
  scheme: ssh
  run: parallel

- program: find, gfind
  options: >-
    -name,-iname= -path,-ipath,-wholename,-iwholename,-regex,-iregex,-regextype,-lname,-ilname=
    -type,-xtype,-fstype,-size,-perm,-user,-group,-uid,-gid,-links,-inum,-maxdepth,-mindepth,-D=
    -mtime,-mmin,-atime,-amin,-ctime,-cmin,-newer,-newermt,-anewer,-cnewer,-samefile,-used= -printf= -ls -print0
    -delete -o,-or -not -fprint,-fprint0,-fprintf,-fls=write -files0-from=read
  operands: text...
  traits: one-dash
  run: find

- program: fd, fdfind
  options: -x,--exec,-X,--exec-batch=rest -e,--extension= -t,--type= -E,--exclude= -d,--max-depth=
  operands: text read...
  traits: [recurses, from-here]
  run: fd
