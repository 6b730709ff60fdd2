package action

import (
	"slices"
	"strings"
)

const (
	copyOptions = "-t,--target-directory=folder -T,--no-target-directory -S,--suffix= -f,--force "
	grepOptions = `-e,--regexp=pattern -f,--file=patternfile -A,--after-context= -B,--before-context= -C,--context=
		-m,--max-count= `
)

// filePrograms are the programs that read, write and delete files.
var filePrograms = map[string]program{
	"rm, grm": {
		options:  "-r,-R,--recursive:recursive -f,--force -d,--dir -v,--verbose --interactive? --no-preserve-root",
		operands: "delete...", traits: abbreviates,
	},
	"rmdir, unlink":                 {operands: "delete..."},
	"trash, trash-put, rimraf, srm": {operands: "delete...", traits: recurses},
	"shred": {
		options: "-n,--iterations= -s,--size= --random-source=read", operands: "delete...", traits: abbreviates,
	},
	"cp, gcp": {
		options:  copyOptions + "-r,-R,--recursive:recursive -a,--archive:recursive",
		operands: "copy... target", traits: abbreviates,
	},
	"mv, gmv":  {options: copyOptions, operands: "move... target", traits: abbreviates | recurses},
	"ln, link": {options: copyOptions + "-s,--symbolic", operands: "copy... target", traits: abbreviates, run: runLn},
	"install": {
		options:  copyOptions + "-d,--directory -m,--mode= -o,--owner= -g,--group= --strip --strip-program=shell",
		operands: "copy... target", traits: abbreviates, run: runInstall,
	},
	"truncate":      {options: "-s,--size= -r,--reference=read", operands: "write...", traits: abbreviates},
	"touch":         {options: "-d,--date= -t= -r,--reference=read", operands: "write...", traits: abbreviates},
	"mkdir, mkfifo": {options: "-m,--mode= -p,--parents", operands: "write...", traits: abbreviates},
	"mktemp":        {options: "-p,--tmpdir= --suffix=", operands: "text...", run: runMktemp},
	"chmod": {
		options:  "-R,--recursive:recursive --reference=patternfile -r,-w,-x,-X,-s,-t?pattern",
		operands: "pattern write...", traits: abbreviates,
	},
	"chown, chgrp, chattr, chflags": {
		options:  "-R,--recursive:recursive --reference=patternfile --from= -i,-a?pattern",
		operands: "pattern write...", traits: abbreviates,
	},
	"setfacl": {options: "-R,--recursive:recursive -m,--modify,-x,--remove,--set=", operands: "write..."},
	"tee":     {options: "-a,--append", operands: "write...", traits: abbreviates, run: runTee},
	"sponge, sudoedit, nano, pico, ed, emacs": {operands: "write..."},
	"dd": {operands: "text...", run: runDd},
	"mkfs, mke2fs, mkswap, wipefs, blkdiscard, fdisk, sfdisk, sgdisk, gdisk": {
		options: "-t,--type= -L,--label= -b= -n= -U= -o=", operands: "write...",
	},
	"parted": {options: "-a,--align= -l,--list:query", operands: "write text..."},

	"cat": {operands: "read...", run: runCat},
	`tac, nl, rev, less, more, bat, strings, od, hexdump, wc, md5sum, sha1sum, sha256sum, sha512sum, shasum, cksum,
		cmp, comm, paste, fold, expand, column, file, zcat, bzcat, xzcat, readlink, realpath`: {operands: "read..."},
	"head, tail":     {options: "-n,--lines= -c,--bytes= -s,--sleep-interval= --pid=", operands: "read..."},
	"cut":            {options: "-d,--delimiter= -f,--fields= -c,--characters= -b,--bytes=", operands: "read..."},
	"stat":           {options: "-c,--format,--printf=", operands: "read..."},
	"base64, base32": {options: "-w,--wrap= -o,--output=write", operands: "read..."},
	"uniq":           {options: "-f,--skip-fields= -s,--skip-chars= -w,--check-chars=", operands: "read write"},
	"xxd":            {options: "-c= -g= -l= -s= -o= -n=", operands: "read write"},
	"sort": {
		options:  "-o,--output=write -k,--key= -t,--field-separator= -S,--buffer-size= -T= --compress-program=shell",
		operands: "read...", traits: abbreviates,
	},
	"diff":     {options: "-r,--recursive:recursive -U= -C= -x,--exclude= -I= --label=", operands: "read..."},
	"ls":       {options: "-R,--recursive:recursive -I,--ignore=", operands: "read...", traits: fromHere},
	"du, tree": {options: "-L= -I= -P= --exclude= --max-depth= -o=write", operands: "read...", traits: fromHere | recurses},
	"grep, egrep, fgrep, ggrep, zgrep": {
		options: grepOptions + `-r,-R,--recursive,--dereference-recursive:recursive --include=filter --exclude= --exclude-dir=
			--exclude-from=read -d,--directories=recursive -D,--devices= --label=`,
		operands: "pattern read...", traits: fromHere | abbreviates,
	},
	"rg, ag, ack": {
		options: grepOptions + `-g,--glob,--iglob=filter -t,--type= -T,--type-not= -r,--replace= -j,--threads= -M,--max-columns=
			-E,--encoding= -d,--max-depth= --sort= --color= --pre=shell --files:pattern`,
		operands: "pattern read...", traits: fromHere | recurses,
	},
	"jq": {
		options: "-f,--from-file=patternfile --arg,--argjson,--slurpfile,--rawfile= --indent=", operands: "pattern guess...",
	},
	"yq":            {options: "-i,--inplace:inplace -o,--output-format= -p,--input-format=", operands: "text read..."},
	"yq e, yq eval": {operands: "text read..."},

	"tar, gtar, bsdtar": {
		options: `-c,--create,-r,--append,-u,--update -x,--extract,--get -t,--list -f,--file= -C,--directory= -O,--to-stdout
			-T,--files-from=read -X,--exclude-from=read --exclude= --strip-components= --remove-files -b= -H,--format=
			-I,--use-compress-program,--to-command=shell --checkpoint? --checkpoint-action=code`,
		operands: "text...", traits: abbreviates, run: runTar,
	},
	"zip": {
		options:  "-r,--recurse-paths:recursive -x,--exclude= -i,--include= -P,--password= -TT,--unzip-command=shell",
		operands: "text read...", run: runZip,
	},
	"unzip": {options: "-d= -x= -P= -l,-t,-p,-v", operands: "read text...", run: runUnzip},
	"gzip, gunzip, bzip2, bunzip2, xz, unxz, zstd": {
		options:  "-c,--stdout,-l,--list,-t,--test -r,--recursive:recursive -S,--suffix= -o=write",
		operands: "read...", run: runGzip,
	},
	"patch": {
		options: "-i,--input=read -o,--output=write -d,--directory=dir -p,--strip=", operands: "write read",
	},
	"apply_patch, applypatch": {operands: "text...", run: runApplyPatch},
	"sqlite3, duckdb": {
		options:  "-cmd,-c= -init=read -separator,-newline,-nullvalue= -readonly -version,-help:query",
		operands: "read text...", traits: oneDash, run: runSqlite,
	},
	"openssl": {options: "-in,-key,-inkey,-cert=read -out,-keyout=write -connect=url", traits: oneDash, scheme: "tls"},
	"crontab": {options: "-u= -l:query", operands: "read", run: runUnread},
}

func runCat(p *process) {
	if len(p.args) == 0 {
		p.printAll(p.stdin)
	}
}

func runTee(p *process) {
	for _, name := range p.operands {
		p.store(name, p.stdin, p.has("-a"))
	}
	p.printAll(p.stdin)
}

// runLn makes the folder explicit in "ln -s target".
func runLn(p *process) {
	if len(p.operands) == 1 && !p.hasRole(asFolder) {
		p.operands = append(p.operands, ".")
	}
}

func runInstall(p *process) {
	if p.has("-d") {
		p.touchOperands(Write, itself)
		p.operands = nil
	}
}

func (p *process) touchOperands(access Access, extent extent) {
	for _, name := range p.operands {
		p.addPath(name, access, extent)
	}
}

// runMktemp names the new file, so that cleaning it up is not taken for
// deleting just anything.
func runMktemp(p *process) {
	if (len(p.args) == 0 || slices.Equal(p.args, []string{"-d"})) && len(p.env) == 0 && !p.state.assigned("TMPDIR") {
		p.printAll("/tmp/tmp.XXXXXXXXXX\n")
	}
}

func runDd(p *process) {
	for _, operand := range p.operands {
		switch key, name, _ := strings.Cut(operand, "="); key {
		case "if":
			p.input(name, itself)
		case "of":
			p.outputTo(name, itself)
		}
	}
}

func runGzip(p *process) {
	if !p.has("-c") {
		p.touchOperands(Write, extent(p.hasRole(asRecursive)))
	}
}

func runZip(p *process) {
	if len(p.operands) > 0 {
		p.outputTo(p.operands[0], itself)
	}
}

func runUnzip(p *process) {
	if !p.has("-l") {
		dirs := append([]string{"."}, p.values("-d")...)
		p.addPath(dirs[len(dirs)-1], Write, wholeTree)
	}
}

func runTar(p *process) {
	// In the old style the first word holds options without a dash.
	if len(p.args) > 0 && !strings.HasPrefix(p.args[0], "-") && p.spend(wordCost*len(p.args[0])) {
		old := *p.usage
		old.traits |= lateValues
		p.commandLine = commandLine{usage: &old}
		rest := p.readOption("-"+p.args[0], p.args[1:])
		old.traits &^= lateValues
		p.read(rest)
		p.report.Flags, p.report.Operands = showAll(p.flags), showAll(p.operands)
	}
	creates := p.has("-c")
	for _, archive := range p.values("-f") {
		if creates {
			p.outputTo(archive, itself)
		} else {
			p.input(archive, itself)
		}
	}
	// A -C holds for the operands after it, so earlier folders stay possible
	// unless there is one -C and it comes first.
	tree, dirs := p.shell, p.values("-C")
	leads := len(dirs) == 1 && (len(p.operands) == 0 || slices.Index(p.args, dirs[0]) < slices.Index(p.args, p.operands[0]))
	for _, dir := range dirs {
		moved := tree.state.in(tree.locate(dir))
		if !leads {
			moved = moved.join(tree.state)
		}
		tree.state = moved
	}
	if p.has("-x") && !p.has("-O") {
		tree.addPath(".", Write, wholeTree)
	}
	removes := p.has("--remove-files")
	for _, name := range p.operands {
		if creates {
			tree.addPath(name, Read, wholeTree)
		}
		if removes {
			tree.addPath(name, Delete, wholeTree)
		}
	}
}

// sqliteEscapes are the ways from SQL to other files and to a shell.
var sqliteEscapes = []string{
	".sh", ".sy", ".on", ".ou", ".op", ".rea", ".lo", ".im", ".ba", ".sa", ".ed",
	"attach ", "readfile(", "writefile(", "load_extension(", "vacuum into",
}

func runSqlite(p *process) {
	if len(p.operands) > 0 && p.operands[0] == ":memory:" {
		p.operands[0] = ""
	}
	if len(p.operands) > 0 && !p.has("-readonly") {
		p.addPath(p.operands[0], Write, itself)
	}
	scripts := slices.Concat(p.values("-cmd"), p.operands[min(1, len(p.operands)):])
	if len(p.operands) < 2 {
		p.markIfUnknown(p.stdin)
		scripts = append(scripts, p.stdin)
	}
	for line := range strings.Lines(strings.ToLower(strings.Join(scripts, "\n"))) {
		escapes := func(s string) bool {
			return strings.HasPrefix(strings.TrimSpace(line), s) || s[0] != '.' && strings.Contains(line, s)
		}
		if slices.ContainsFunc(sqliteEscapes, escapes) {
			p.markOpaque(line)
		}
	}
}
