package action

import (
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/guardian/guardian/pkg/policy/internal/powershell"
)

// runPowerShell stands for powershell.exe and pwsh, whose options may be shortened at will.
func runPowerShell(p *process) {
	sub, args := p.host(), p.args
	for len(args) > 0 && isPowerShellOption(args[0]) {
		name := strings.ToLower(strings.TrimLeft(args[0], "-/"))
		shortens := func(names string) bool {
			return slices.ContainsFunc(strings.Fields(names), func(s string) bool { return strings.HasPrefix(s, name) })
		}
		args = args[1:]
		switch {
		case shortens("help ?"), shortens("version") && len(args) == 0:
			return
		case len(args) == 0:
		case shortens("commandwithargs cwa"):
			p.runPowerShellText(sub, strings.Join(args, " "))
			return
		case shortens("encodedcommand ec"):
			p.runPowerShellText(sub, decodeCommand(args[0]))
			return
		case shortens("file") && args[0] != "-":
			if code, ok := p.scriptFile(windowsPath(args[0])); ok {
				p.runPowerShellText(sub, code)
			}
			return
		case shortens("executionpolicy ep windowstyle version inputformat outputformat configurationname settingsfile"):
			args = args[1:]
		case shortens("workingdirectory wd"):
			sub.state, args = sub.state.in(sub.locate(windowsPath(args[0]))), args[1:]
		}
	}
	p.runPowerShellText(sub, strings.Join(args, " "))
}

func isPowerShellOption(arg string) bool {
	return len(arg) > 1 && strings.IndexAny(arg, "-/") == 0 && !strings.ContainsAny(arg[1:], "/ ")
}

func (p *process) runPowerShellText(sub shell, code string) {
	if code == "" || code == "-" {
		code = p.stdin
	}
	if named := restoreVariables(code); !strings.HasPrefix(named, "$") || strings.ContainsAny(named, " .") {
		code = named
	}
	p.markShellText(code)
	sub.powerShell(code)
	p.printed = true
}

// restoreVariables undoes what the outer shell does to PowerShell's variables in double quotes,
// as in pwsh -c "gci | % { $_.Name }". Names in capitals are taken to be the outer shell's.
func restoreVariables(code string) string {
	isSpelled := func(r rune) bool { return spelling <= r && r < spelling+utf8.RuneSelf }
	var restored strings.Builder
	for start := strings.IndexFunc(code, isSpelled); start >= 0; start = strings.IndexFunc(code, isSpelled) {
		rest := strings.TrimLeftFunc(code[start:], isSpelled)
		name := code[start : len(code)-len(rest)]
		if shown := show(name); shown != strings.ToUpper(shown) || shown == "$_" || shown == "$LASTEXITCODE" {
			name, rest = shown, strings.TrimLeft(rest, allMarks)
		}
		restored.WriteString(code[:start] + name)
		code = rest
	}
	return restored.String() + code
}

// decodeCommand returns the text of -EncodedCommand, which is UTF-16 in base64.
func decodeCommand(encoded string) string {
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded), ""))
	if err != nil || len(data)%2 != 0 {
		return blur(encoded)
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = uint16(data[2*i]) | uint16(data[2*i+1])<<8
	}
	return sanitise(string(utf16.Decode(units)))
}

// A psShell interprets PowerShell without running it. Commands go to the shell inside it,
// which also holds the working directory and the environment.
type psShell struct {
	*shell
	vars      map[string]psValue
	functions map[string]*powershell.Node
	aliases   map[string]string
	blocks    []*powershell.Node        // every script block, in order of definition
	running   map[*powershell.Node]bool // false for a block that has run and ended
	result    outcome                   // of the last command
}

// powerShell interprets PowerShell text.
func (sh *shell) powerShell(script string) {
	ps := &psShell{shell: sh, vars: map[string]psValue{}, running: map[*powershell.Node]bool{}}
	out := ps.evaluate(script)
	// A block that nothing is seen to call may still be called.
	for i := 0; i < len(ps.blocks); i++ {
		if _, ran := ps.running[ps.blocks[i]]; !ran {
			ps.invoke(ps.blocks[i], nil, psText(unknown))
		}
	}
	sh.print(out.lines())
}

func (ps *psShell) parse(script string) *powershell.Node {
	ps.scriptLeft -= len(script)
	if ps.scriptLeft < 0 || !ps.spend(len(script)) {
		ps.markTruncated()
		script = ""
	}
	n, err := powershell.Parse(script)
	if errors.Is(err, powershell.ErrTooDeep) {
		ps.markTruncated()
	} else if err != nil {
		ps.markIncomplete()
	}
	return n
}

func (ps *psShell) evaluate(script string) psValue { return ps.eval(ps.parse(script)) }

// eval records what n would do and returns its value.
func (ps *psShell) eval(n *powershell.Node) psValue {
	if !ps.enter(wordCost) {
		return psText(unknown)
	}
	defer ps.leave()
	v := ps.statement(n)
	for _, text := range v.texts {
		if !ps.spend(len(text) + 1) {
			return psText(unknown)
		}
	}
	return v
}

func (ps *psShell) statement(n *powershell.Node) (v psValue) {
	switch n.Kind {
	case powershell.List, powershell.Array:
		v = ps.all(n.Kids)
		v.isArray = v.isArray || n.Kind == powershell.Array
	case powershell.Chain:
		return ps.chain(n.Kids)
	case powershell.Pipeline:
		v = ps.eval(n.Kids[0])
		for _, stage := range n.Kids[1:] {
			v.piped = true
			v = ps.command(stage, v)
		}
	case powershell.Command:
		return ps.command(n, psValue{})
	case powershell.Assign:
		ps.assignTo(n.Kids[0], n.Text, ps.eval(n.Kids[1]))
	case powershell.Control:
		return ps.control(n)
	case powershell.ForEach:
		return ps.each(ps.eval(n.Kids[0]), func(item psValue) psValue {
			ps.vars[n.Text] = item
			return ps.all(n.Kids[1].Kids)
		})
	case powershell.Function:
		put(&ps.functions, n.Text, ps.eval(n.Kids[0]).block)
	case powershell.Parameters: // invoke has bound them
	default:
		return ps.expression(n)
	}
	return v
}

// all returns the values of nodes as one.
func (ps *psShell) all(nodes []*powershell.Node) (v psValue) {
	for _, n := range nodes {
		v = v.with(ps.eval(n))
	}
	return v
}

func (ps *psShell) chain(links []*powershell.Node) (v psValue) {
	result := outcome{ok: ps.state}
	for i, link := range links {
		var skipped outcome
		ps.state = result.either()
		if link.Text == "&&" {
			ps.state, skipped.failed = result.ok, result.failed
		}
		run := func() psValue { return ps.eval(link.Kids[0]) }
		if i == 0 {
			v = run()
		} else {
			v = v.with(ps.mayAssign(run))
		}
		result = always(ps.state)
		if link.Kids[0].Kind == powershell.Command && ps.result.ok != nil {
			result = ps.result
		}
		result = result.join(skipped)
	}
	ps.state = result.either()
	return v
}

// mayAssign calls f, after which each variable holds its old value or its new one.
func (ps *psShell) mayAssign(f func() psValue) psValue {
	if !ps.spend(wordCost * len(ps.vars)) {
		return psText(unknown)
	}
	old := maps.Clone(ps.vars)
	v := f()
	for name, was := range old {
		ps.vars[name] = ps.vars[name].or(was)
	}
	return v
}

// maybe calls f, which stands for code that may not run.
func (ps *psShell) maybe(f func() psValue) psValue {
	start := ps.state
	v := ps.mayAssign(f)
	ps.state = start.join(ps.state)
	return v
}

var psLoops = setOf("while for do")

func (ps *psShell) control(n *powershell.Node) psValue {
	round := func() (v psValue) {
		for i, kid := range n.Kids {
			if kid.Kind == powershell.Block {
				v = v.with(ps.maybe(func() psValue { return ps.all(kid.Kids) }))
			} else if tested := ps.eval(kid); n.Text == "switch" && i == 0 {
				ps.vars["_"] = tested
			}
		}
		return v
	}
	if psLoops[n.Text] {
		round() // the next round sees what this one assigns
	}
	return round()
}

// each calls f with each of a few items, or once with them all.
func (ps *psShell) each(items psValue, f func(psValue) psValue) (v psValue) {
	if len(items.texts) < 2 || len(items.texts) > few {
		return ps.maybe(func() psValue { return f(items) })
	}
	for _, text := range items.texts {
		item := items
		item.texts, item.isArray = []string{text}, false
		v = v.with(ps.maybe(func() psValue { return f(item) }))
	}
	return v
}

// invoke interprets a function or a script block.
func (ps *psShell) invoke(block *powershell.Node, args []psArgument, input psValue) psValue {
	if block == nil || ps.running[block] {
		return psText(unknown)
	}
	ps.running[block] = true
	locals := ps.bindParameters(block, args)
	if input.piped || args == nil {
		locals["_"], locals["input"] = input, input
	}
	outer := map[string]psValue{}
	for name, v := range locals {
		v.piped = false
		outer[name], ps.vars[name] = ps.variable(name), v
	}
	v := ps.mayAssign(func() psValue { return ps.all(block.Kids) })
	maps.Copy(ps.vars, outer)
	ps.running[block] = false
	return v
}

// bindParameters returns the values that args give to the parameters of a block.
func (ps *psShell) bindParameters(block *powershell.Node, args []psArgument) map[string]psValue {
	var declared []*powershell.Node
	for _, n := range block.Kids[:min(len(block.Kids), few)] {
		if n.Kind == powershell.Parameters {
			declared = n.Kids
		}
	}
	locals := map[string]psValue{}
	var positional []psValue
	for i := 0; i < len(args) && ps.spend(wordCost+len(declared)); i++ {
		arg := args[i]
		if arg.name == "" {
			positional = append(positional, arg.psValue)
			continue
		}
		if !arg.attached && i+1 < len(args) && args[i+1].name == "" {
			i++
			arg.psValue = args[i].psValue
		}
		for _, n := range declared {
			if strings.HasPrefix(n.Text, strings.ToLower(arg.name[1:])) {
				locals[n.Text] = arg.psValue
			}
		}
	}
	for _, n := range declared {
		switch _, named := locals[n.Text]; {
		case named:
		case len(positional) > 0:
			locals[n.Text], positional = positional[0], positional[1:]
		case len(n.Kids) > 0:
			locals[n.Text] = ps.all(n.Kids)
		default:
			locals[n.Text] = psText(unknown)
		}
	}
	rest := psValue{isArray: true}
	for _, v := range positional {
		rest = rest.with(v)
	}
	if args == nil {
		rest = psText(unknown)
	}
	locals["args"] = rest
	return locals
}

// variableName drops the scope from a variable's name.
func variableName(name string) string {
	for _, scope := range []string{"global:", "script:", "local:", "private:", "using:", "variable:"} {
		name = strings.TrimPrefix(name, scope)
	}
	if name == "psitem" {
		return "_"
	}
	return name
}

func (ps *psShell) variable(name string) psValue {
	name = variableName(name)
	if env, ok := strings.CutPrefix(name, "env:"); ok {
		return psText(ps.windowsVariable(env))
	}
	if v, ok := ps.vars[name]; ok {
		return v
	}
	switch name {
	case "null":
		return psValue{}
	case "true", "false":
		return psText(name)
	case "home":
		return psText(home)
	case "pwd":
		return psText(ps.pwd())
	case "profile":
		return psText(home + "/Documents/PowerShell/Microsoft.PowerShell_profile.ps1")
	}
	return psText(namedHole(name))
}

func (ps *psShell) assignTo(target *powershell.Node, op string, v psValue) {
	v.piped = false
	switch op {
	case "=":
	case "+=":
		v = ps.operate(ps.eval(target), "+", v)
	default:
		v = ps.eval(target).with(v).blur()
	}
	name := variableName(target.Text)
	switch env, isEnv := strings.CutPrefix(name, "env:"); {
	case target.Kind == powershell.Variable && isEnv:
		ps.assign(strings.ToUpper(env), v.one())
	case target.Kind == powershell.Variable:
		if name != "null" {
			ps.vars[name] = v
		}
	case target.Kind == powershell.Member, target.Kind == powershell.Index:
		object, key := ps.eval(target.Kids[0]), strings.ToLower(ps.eval(target.Kids[1]).one())
		if ps.spend(wordCost*len(object.fields)) && target.Kids[0].Kind == powershell.Variable {
			ps.vars[variableName(target.Kids[0].Text)] = object.withField(key, v)
		}
	case target.Kind == powershell.Type, target.Kind == powershell.Array:
		for _, kid := range target.Kids {
			ps.assignTo(kid, "=", v)
		}
	default:
		ps.eval(target)
	}
}
