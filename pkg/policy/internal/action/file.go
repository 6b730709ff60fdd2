package action

import (
	"slices"
	"strings"
)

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

// runWhich keeps the name of the program, so that $(which python3) is known to run it.
func runWhich(p *process) {
	if len(p.args) == 1 && !strings.ContainsAny(p.args[0], "/ ") && !strings.HasPrefix(p.args[0], "-") {
		p.printAll(unknown + "/bin/" + p.args[0] + "\n")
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
