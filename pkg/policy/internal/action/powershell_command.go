package action

import (
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/policy/internal/powershell"
)

// psAliases holds the cmdlets that PowerShell's own aliases stand for.
var psAliases = byWord(map[string]string{
	"ri rm rmdir rd del erase": "remove-item", "gci ls dir": "get-childitem", "gc cat type": "get-content",
	"gi": "get-item", "cpi cp copy": "copy-item", "mi mv move": "move-item", "rni ren": "rename-item",
	"ni md mkdir": "new-item", "ac": "add-content", "clc": "clear-content", "tee": "tee-object",
	"sl cd chdir": "set-location", "pushd": "push-location", "popd": "pop-location", "gl pwd": "get-location",
	"rvpa": "resolve-path", "sls": "select-string", "echo write": "write-output", "select": "select-object",
	"? where": "where-object", "% foreach": "foreach-object", "sort": "sort-object", "measure": "measure-object",
	"ft": "format-table", "fl": "format-list", "iwr curl wget": "invoke-webrequest", "irm": "invoke-restmethod",
	"iex": "invoke-expression", "icm": "invoke-command", "saps start": "start-process", "spps": "stop-process",
	"sal nal new-alias": "set-alias", "sv nv new-variable": "set-variable", "rp": "remove-itemproperty",
	"gwmi": "get-wmiobject", "gcim": "get-ciminstance", "rwmi": "remove-wmiobject", "rcim": "remove-ciminstance",
	"gcm": "get-command",
})

// commonParameters are those that every cmdlet has.
var commonParameters = program{options: `-whatif,-wi -confirm,-cf -verbose,-vb -debug,-db -erroraction,-ea=
	-warningaction,-wa= -informationaction,-infa= -progressaction= -errorvariable,-ev= -warningvariable,-wv=
	-outvariable,-ov= -outbuffer,-ob= -pipelinevariable,-pv=`}.parse()

// cmdletVerbs are the verbs by which a cmdlet is told from a program such as docker-compose.
const cmdletVerbs = `add|clear|compare|compress|convert|convertfrom|convertto|copy|disable|dismount|enable|expand|` +
	`export|foreach|format|get|group|import|initialize|install|invoke|join|measure|move|new|out|pop|publish|push|` +
	`read|register|remove|rename|reset|resolve|restart|select|send|set|sort|split|start|stop|tee|test|uninstall|` +
	`unregister|update|wait|where|write`

var cmdletName = lazyRegexp(`^(` + cmdletVerbs + `)-[a-z0-9]+$`)

// A psArgument is a value, the name of a parameter, or both if they are attached.
type psArgument struct {
	psValue
	name     string
	attached bool
}

// command interprets one stage of a pipeline.
func (ps *psShell) command(n *powershell.Node, input psValue) (v psValue) {
	if n.Kind != powershell.Command {
		return ps.eval(n)
	}
	target := ps.eval(n.Kids[0])
	args := []psArgument{}
	var redirects []*powershell.Node
	for _, kid := range n.Kids[1:] {
		if kid.Kind == powershell.Redirect {
			redirects = append(redirects, kid)
		} else {
			args = append(args, ps.arguments(kid)...)
		}
	}
	if len(target.texts) == 0 && target.block == nil {
		target = psText(unknown)
	}
	if target.block != nil {
		v = ps.invoke(target.block, args, input)
	}
	for _, name := range target.texts {
		v = v.with(ps.call(name, args, input))
	}
	for _, r := range redirects {
		for _, name := range ps.all(r.Kids).texts {
			ps.redirectTo(windowsPath(name), v.lines(), strings.HasSuffix(r.Text, ">>"))
		}
		if len(r.Kids) > 0 && strings.IndexAny(r.Text, ">1*") == 0 {
			v = psValue{}
		}
	}
	return v
}

func (ps *psShell) arguments(n *powershell.Node) (args []psArgument) {
	switch {
	case n.Kind == powershell.Parameter && n.Text == "--%":
		return textArguments(splitWindowsLine(ps.expandPercents(n.Kids[0].Text)))
	case n.Kind == powershell.Parameter:
		return []psArgument{{ps.all(n.Kids), n.Text, len(n.Kids) > 0}}
	}
	v := ps.eval(n)
	if n.Kind != powershell.Splat {
		return []psArgument{{psValue: v}}
	}
	if v.fields == nil {
		return textArguments(v.texts)
	}
	for name, field := range v.fields {
		args = append(args, psArgument{field, "-" + name, true})
	}
	slices.SortFunc(args, func(a, b psArgument) int { return strings.Compare(a.name, b.name) })
	return args
}

func textArguments(texts []string) (args []psArgument) {
	for _, text := range texts {
		args = append(args, psArgument{psValue: psText(text)})
	}
	return args
}

// call interprets a function, a cmdlet, a script or a program.
func (ps *psShell) call(word string, args []psArgument, input psValue) psValue {
	if !ps.enter(stepCost + wordCost*len(args)) {
		return psText(unknown)
	}
	defer ps.leave()

	name := strings.ToLower(word)
	if module, cmdlet, ok := strings.Cut(name, `\`); ok && strings.HasPrefix(module, "microsoft.powershell.") {
		name = cmdlet
	}
	if target, ok := ps.aliases[name]; ok {
		word, name = target, strings.ToLower(target)
	}
	var v psValue
	if block := ps.functions[name]; block != nil {
		v = ps.invoke(block, args, input)
		if psAliases[name] == "" && ps.programs.usages[name] == nil && ps.programs.uses(name) == nil {
			return v // else the function may be out of scope, or call what it is named after
		}
	}
	if cmdlet := psAliases[name]; cmdlet != "" && ps.meansCmdlet(name, cmdlet, args) {
		name = cmdlet
	}
	if cmdletName().MatchString(name) {
		return v.with(ps.cmdlet(ps.bind(name, args, input)))
	}
	return v.with(ps.native(word, args, input))
}

// meansCmdlet reports whether args are for the cmdlet, and not for the program that its alias
// is named after. Outside Windows, rm is that program, and so is curl in PowerShell 7.
func (ps *psShell) meansCmdlet(alias, cmdlet string, args []psArgument) bool {
	_, isProgram := ps.programs.usages[alias]
	isNamed := false
	for _, arg := range args {
		_, isParameter := ps.parameter(cmdlet, arg.name)
		isForeign := arg.name != "" && !isParameter || strings.HasPrefix(arg.one(), "--")
		if isProgram && isForeign || cmdBuiltins[alias] != "" && cmdSwitch().MatchString(arg.one()) {
			return false
		}
		isNamed = isNamed || len(arg.name) > len("-ab")
	}
	return isNamed || alias != "curl" && alias != "wget"
}

// parameter returns the parameter of a cmdlet that name is, or is the start of.
func (ps *psShell) parameter(cmdlet, name string) (found option, ok bool) {
	name = strings.ToLower(name)
	for _, u := range []*usage{ps.programs.usages.find(cmdlet), commonParameters} {
		if opt, exact := u.option[name]; exact {
			return opt, true
		}
		for spelling, opt := range u.option {
			// PowerShell refuses a name that fits several. A switch then hides the least.
			isBetter := !ok || opt.takes < found.takes || opt.takes == found.takes && opt.name < found.name
			isEnough := len(name) > 2 || len(name) == 2 && u != commonParameters
			if isEnough && isBetter && strings.HasPrefix(spelling, name) {
				found, ok = opt, true
			}
		}
	}
	if !ok {
		found.name = name
	}
	return found, ok
}

// native interprets a command that is no cmdlet.
func (ps *psShell) native(word string, args []psArgument, input psValue) psValue {
	argv := []string{windowsPath(word)}
	for _, arg := range args {
		switch {
		case arg.block != nil:
			ps.invoke(arg.block, nil, input)
			argv = append(argv, "{}")
		case arg.attached:
			argv = append(argv, arg.name+":"+arg.one())
		case arg.name != "":
			argv = append(argv, arg.name)
		default:
			argv = append(argv, arg.texts...)
		}
	}
	if len(word) == 2 && word[1] == ':' {
		argv = []string{"cd", word + "/"}
	}
	if code, ok := ps.stored(argv[0]); ok && strings.HasSuffix(strings.ToLower(word), ".ps1") {
		return ps.call("invoke-expression", textArguments([]string{code}), psValue{})
	}
	name := strings.ToLower(word)
	if cmdBuiltins[name] != "" && slices.ContainsFunc(argv[1:], cmdSwitch().MatchString) {
		return ps.run(translateBuiltin(name, argv[1:]), input)
	}
	return ps.run(nativeArguments(argv), input)
}

// run hands a command to the shell, and returns what it prints.
func (ps *psShell) run(argv []string, input psValue) psValue {
	stdin := ps.stdin
	if input.piped {
		ps.stdin = input.lines()
	}
	out := ps.capture(func() { ps.result = ps.exec(argv, nil) })
	ps.state, ps.stdin = ps.result.either(), stdin
	return psText(strings.TrimSuffix(out, "\n"))
}
