package action

import (
	"slices"
	"strings"
)

// wrappers are the programs whose purpose is to run another.
var wrappers = map[string]program{
	"env": {
		options:  "- -i,--ignore-environment -u,--unset= -C,--chdir=dir -a,--argv0= -P= -S,--split-string=rest",
		operands: "command", traits: assigns | abbreviates, run: runEnv,
	},
	"sudo, doas, run0, pkexec": {
		options: `-u,--user= -g,--group= -h,--host= -p,--prompt= -C,--close-from= -D,--chdir=dir -R,--chroot=
			-r,--role= -t,--type= -T,--command-timeout= -U,--other-user= -a= -c= -e,--edit -i,--login -s,--shell
			-E --preserve-env? -l,--list,-v,--validate,-V,--version:query`,
		operands: "command", traits: assigns | abbreviates, run: runSudo,
	},
	"su, runuser, sg": {
		options:  "- -c,--command,--session-command=shell -s,--shell=code -g,--group= -G,--supp-group= -u,--user= -w=",
		operands: "text...", traits: login | dashCommand | abbreviates,
	},
	`nohup, setsid, busybox, toybox, chronic, unbuffer, noglob, nocorrect, fakeroot, torsocks, catchsegv,
		valgrind, winpty, firejail, dbus-run-session, systemd-inhibit`: {operands: "command"},
	"time":              {options: "-f,--format= -o,--output=write", operands: "command", traits: abbreviates},
	"timeout, gtimeout": {options: "-k,--kill-after= -s,--signal=", operands: "text command", traits: abbreviates},
	"nice":              {options: "-n,--adjustment=", operands: "command", traits: abbreviates},
	"ionice": {
		options: "-c,--class= -n,--classdata= -p,--pid,-P,--pgid,-u,--uid:query", operands: "command", traits: abbreviates,
	},
	"stdbuf":        {options: "-i,--input= -o,--output= -e,--error=", operands: "command", traits: abbreviates},
	"taskset, chrt": {options: "-p,--pid:query", operands: "text command"},
	"gosu, su-exec, setarch, faketime, repeat": {operands: "text command"},
	"caffeinate":   {options: "-t= -w=", operands: "command"},
	"arch, xcrun":  {options: "-arch,-sdk,-toolchain,-e= -f,-find:query", operands: "command", traits: oneDash},
	"sandbox-exec": {options: "-f=read -n= -p= -D=", operands: "command"},
	"strace, ltrace": {
		options: "-o,--output=write -e= -p= -s= -u= -E= -a= -b= -I= -P= -S= -X=", operands: "command",
	},
	"proxychains": {options: "-f=read", operands: "command"},
	"sshpass":     {options: "-f=read -p= -d= -P=", operands: "command"},
	"xvfb-run": {
		options:  "-e,--error-file=write -f,--auth-file=write -n,--server-num= -p= -s,--server-args= -w,--wait=",
		operands: "command",
	},
	"setpriv": {options: "--reuid,--regid,--groups,--inh-caps,--bounding-set=", operands: "command"},
	"systemd-run": {
		options: "-u,--unit= -p,--property= -E,--setenv= --uid,--gid= --working-directory=dir", operands: "command",
	},
	"unshare": {options: "-w,--wd=dir -R,--root= -S,--setuid= -G,--setgid=", operands: "command", traits: login},
	"nsenter": {options: "-t,--target= -S,--setuid= -G,--setgid=", operands: "command", traits: login | elsewhere},
	"chroot":  {options: "--userspec,--groups=", operands: "read command", traits: login | elsewhere | abbreviates},
	"wsl": {
		options: "-d,--distribution= -u,--user= --cd= -l,--list:query", operands: "line", traits: login | elsewhere,
	},
	"flock": {
		options:  "-c,--command=shell -w,--wait,--timeout= -E,--conflict-exit-code=",
		operands: "guess command", traits: abbreviates,
	},
	"script": {options: "-c,--command=shell -t? -T,-I,-O,-B=write", operands: "write command", traits: login},
	"watch":  {options: "-n,--interval= -d,--differences? -q,--equexit= -x,--exec", operands: "line", run: runWatch},
	"entr":   {operands: "line"},
	"hyperfine": {
		options: "-p,--prepare,-s,--setup,-c,--cleanup=shell -w,--warmup= -r,--runs= -n,--command-name=", operands: "shell...",
	},
	"nix-shell": {options: "--run,--command=shell"},
	"screen":    {options: "-S= -c=read -p= -X=code -ls,-list,-r:query", operands: "command"},
	"tmux":      {options: "-c=shell -L= -S=write -f=read", traits: ownOptions},
	"tmux new, tmux new-session, tmux new-window, tmux neww, tmux split-window, tmux splitw, tmux run, tmux run-shell": {
		options: "-s= -n= -t= -c=dir -e= -x= -y= -l= -F=", operands: "line",
	},
	"tmux send, tmux send-keys": {options: "-t= -N=", operands: "rest", run: runSendKeys},
	"aws-vault exec, op run, doppler run, dotenv, dotenvx run, infisical run, watchexec, bwrap": {traits: dashCommand},
	"direnv exec": {operands: "guess command"},

	"xargs, gxargs": {
		options: `-0,--null -a,--arg-file=read -d,--delimiter= -E= -e,--eof? -I,-J= -i,--replace? -L= -l,--max-lines?
			-n,--max-args= -P,--max-procs= -s,--max-chars= -R= -S= --process-slot-var=`,
		operands: "rest", traits: abbreviates, run: runXargs,
	},
	"parallel": {
		options: `-j,--jobs,-P= -n,--max-args,-N,-L= -a,--arg-file=read -S,--sshlogin=url -d,--delimiter= -C,--colsep=
			-I= --joblog,--results=write --timeout,--delay,--retries,--halt= --version:query`,
		operands: "rest", scheme: "ssh", run: runParallel,
	},
	"find, gfind": {options: findOptions, operands: "text...", traits: oneDash, run: runFind},
	"fd, fdfind": {
		options:  "-x,--exec,-X,--exec-batch=rest -e,--extension= -t,--type= -E,--exclude= -d,--max-depth=",
		operands: "text read...", traits: recurses | fromHere, run: runFd,
	},
}

// runEnv handles -S, whose value holds more arguments of env.
func runEnv(p *process) {
	if p.tailRole == asRest {
		p.newShell("env "+strings.ReplaceAll(p.tail[0], `\_`, " ")+` "$@"`, p.tail)
	}
}

func runSudo(p *process) {
	switch {
	case p.has("-e"):
		for _, name := range p.tail {
			p.addPath(name, Write, itself)
		}
		p.tail = nil
	case p.has("-i"):
		p.state = p.state.in(nil)
	}
	if len(p.tail) == 0 && (p.has("-i") || p.has("-s")) {
		p.newShell(p.stdin, nil)
	}
}

func runWatch(p *process) {
	if p.has("-x") {
		p.tailRole = asCommand
	}
}

// runSendKeys takes the keys to be typed into a shell, wherever that is.
func runSendKeys(p *process) {
	var line strings.Builder
	for _, key := range p.tail {
		switch key {
		case "Enter", "C-m", "C-j", "C-c":
			key = "\n"
		case "Space":
			key = " "
		}
		line.WriteString(key)
	}
	p.state = p.state.in(nil)
	p.newShell(line.String(), nil)
}

// startEach runs argv once for each item, which takes the place of placeholder.
func (p *process) startEach(argv []string, placeholder string, items []string) {
	p.runUncertain(func() {
		for _, item := range items {
			filled := make([]string, len(argv))
			for i, arg := range argv {
				if !p.spend(wordCost + len(arg) + len(item)*strings.Count(arg, placeholder)) {
					return
				}
				filled[i] = strings.ReplaceAll(arg, placeholder, item)
			}
			p.start(filled)
		}
	})
}

func runXargs(p *process) {
	argv := p.tail
	if len(argv) == 0 {
		argv = []string{"echo"}
	}
	placeholder := "{}"
	for _, value := range slices.Concat(p.values("-I"), p.values("-i")) {
		if value != "" {
			placeholder = value
		}
	}
	replaces := p.has("-I") || p.has("-i")
	oneByOne := slices.Equal(p.values("-n"), []string{"1"})

	separators := " \t\n"
	if p.has("-0") {
		separators = "\x00"
	} else if replaces {
		separators = "\n"
	}
	items := strings.FieldsFunc(p.stdin, func(r rune) bool { return strings.ContainsRune(separators, r) })
	regroups := slices.ContainsFunc([]string{"-a", "-d", "-L", "-l", "-s"}, p.has) || p.has("-n") && !oneByOne
	if regroups || len(items) == 0 || len(items) > maxUnroll || strings.ContainsAny(p.stdin, `"'\`) {
		items = []string{blur(p.stdin)}
	}
	p.stdin = blur(p.stdin)

	switch {
	case replaces:
		p.startEach(argv, placeholder, items)
	case oneByOne:
		p.startEach(append(slices.Clip(argv), nextElement), nextElement, items)
	default:
		p.start(slices.Concat(argv, items))
	}
}

func runParallel(p *process) {
	n := slices.IndexFunc(p.tail, func(word string) bool { return strings.HasPrefix(word, ":::") })
	words, items := p.tail, []string{blur(p.stdin)}
	if n >= 0 {
		words = p.tail[:n]
		// Items from files, or from several lists combined, stay unknown.
		if list := p.tail[n+1:]; p.tail[n] == ":::" && !strings.Contains(strings.Join(list, " "), ":::") {
			items = list
		}
	}
	line := strings.Join(words, " ")
	if strings.Contains(line, "{=") || p.has("-I") {
		p.markOpaque(line)
	}
	filled := parallelFields.Replace(line)
	if filled == line {
		filled += ` "$1"`
	}
	p.runUncertain(func() {
		for _, item := range items {
			if len(words) == 0 {
				filled = item // the items are the commands
			}
			if !p.spend(stepCost + len(filled)) {
				return
			}
			p.newShell(filled, []string{p.name, item})
		}
	})
}

var parallelFields = strings.NewReplacer(
	"{}", `"$1"`, "{.}", `"$9"`, "{/}", `"$9"`, "{//}", `"$9"`, "{/.}", `"$9"`, "{1}", `"$9"`, "{2}", `"$9"`,
)
