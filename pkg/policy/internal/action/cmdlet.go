package action

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// A cmdletCall is a cmdlet with its arguments sorted. The table of programs says what they
// do, and this file says what the cmdlet hands on to the next.
type cmdletCall struct {
	name       string
	named      map[string]psValue // by the parameter's full name; a switch has no value
	positional []psValue
	input      psValue
}

func (c *cmdletCall) has(name string) bool {
	_, ok := c.named[name]
	return ok
}

// take returns the value of a parameter, which may be the next positional argument.
func (c *cmdletCall) take(name string) psValue {
	if !c.has(name) && len(c.positional) > 0 {
		c.named[name], c.positional = c.positional[0], c.positional[1:]
	}
	return c.named[name]
}

// rest returns the positional arguments as one value.
func (c *cmdletCall) rest() (v psValue) {
	for _, arg := range c.positional {
		v = v.with(arg)
	}
	return v
}

// pathCmdlets take a path first. Those in pipedPathCmdlets take it from the pipeline too.
var (
	pipedPathCmdlets = setOf(`remove-item get-childitem get-item get-content copy-item move-item rename-item
		clear-content resolve-path convert-path split-path test-path get-filehash compress-archive set-location
		push-location`)
	pathCmdlets = setOf("new-item set-content add-content out-file tee-object join-path remove-itemproperty")
)

func (ps *psShell) bind(name string, args []psArgument, input psValue) *cmdletCall {
	c := &cmdletCall{name: name, named: map[string]psValue{}, input: input}
	_, isDescribed := ps.programs.usages[name]
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg.name == "" {
			c.positional = append(c.positional, arg.psValue)
			continue
		}
		opt, isKnown := ps.parameter(name, arg.name)
		takes := opt.takes != 0 || !isKnown && !isDescribed
		switch {
		case takes && !arg.attached && i+1 < len(args) && args[i+1].name == "":
			i++
			c.named[opt.name] = args[i].psValue
		case takes && arg.attached:
			c.named[opt.name] = arg.psValue
		case opt.name == "-whatif" && arg.attached && arg.one() != "true", arg.isOff():
		default:
			c.named[opt.name] = psValue{}
		}
	}
	if pathCmdlets[name] || pipedPathCmdlets[name] {
		takesInput := pipedPathCmdlets[name] && input.piped && (input.isFiles || name != "get-childitem")
		if takesInput && len(c.named["-path"].texts) == 0 {
			c.named["-path"] = input.property("path")
		}
		c.named["-path"] = c.take("-path").mapped(windowsPath)
	}
	return c
}

// argv spells the call as a command, with each parameter in full and in lower case.
func (ps *psShell) argv(c *cmdletCall) []string {
	argv, u := []string{c.name}, ps.programs.usages.find(c.name)
	for _, name := range slices.Sorted(maps.Keys(c.named)) {
		opt, texts := u.option[name], c.named[name].texts
		_, isCommon := commonParameters.option[name]
		switch {
		case name == "-destination", isCommon && name != "-whatif":
			continue
		case len(texts) == 0 && opt.takes == 0:
			argv = append(argv, name)
		}
		for _, text := range texts {
			if opt.role != "" {
				text = pathArgument(text)
			}
			argv = append(argv, name, text)
		}
	}
	operands := c.rest().with(c.named["-destination"]).mapped(pathArgument).texts
	if slices.ContainsFunc(operands, func(s string) bool { return strings.HasPrefix(s, "-") }) {
		argv = append(argv, "--")
	}
	return append(argv, operands...)
}

// cmdlet records what a cmdlet does, and returns its output.
func (ps *psShell) cmdlet(c *cmdletCall) psValue {
	if c.has("-whatif") {
		argv := showAll(ps.argv(c))
		ps.commands = append(ps.commands, &Command{Program: c.name, Args: argv[1:], Flags: []string{"-whatif"}})
		return psValue{}
	}
	fromBlocks := ps.invokeBlocks(c)
	if v, ok := ps.otherDrive(c); ok {
		return v
	}
	paths := c.named["-path"]
	switch c.name {
	case "set-location", "push-location":
		return ps.run([]string{"cd", paths.one()}, psValue{})
	case "pop-location":
		return ps.run([]string{"popd"}, psValue{})
	case "get-childitem":
		return ps.listFiles(c)
	case "remove-item":
		ps.narrowRemoval(c)
	case "select-string":
		if c.input.isFiles {
			c.named["-path"], c.input = c.input, psValue{}
		}
	case "new-item":
		if c.has("-name") {
			c.named["-path"] = ps.joinPaths([]psValue{psText(cmp.Or(paths.one(), ".")), c.named["-name"]})
		}
	case "rename-item":
		c.named["-destination"] = ps.joinPaths([]psValue{paths.mapped(parentFolder), c.take("-newname")})
	case "invoke-expression":
		c.named["-command"] = psText(c.take("-command").with(c.input).lines())
	}
	printed := ps.run(ps.argv(c), c.input)
	if v, ok := ps.output(c); ok {
		return v
	}
	if c.name == "foreach-object" || c.name == "invoke-command" {
		return fromBlocks
	}
	return printed
}

// invokeBlocks interprets the script blocks among the arguments, with each item of the input as
// $_. A parameter such as -Path { $_.FullName } then has their values.
func (ps *psShell) invokeBlocks(c *cmdletCall) (all psValue) {
	items := c.input
	if !items.piped {
		items = psText(unknown)
	}
	invoke := func(arg psValue) psValue {
		if arg.block == nil {
			return arg
		}
		var args []psArgument
		if c.has("-argumentlist") {
			args = textArguments(c.named["-argumentlist"].texts)
		}
		v := ps.each(items, func(item psValue) psValue { return ps.invoke(arg.block, args, item) })
		all = all.with(v)
		return v
	}
	if c.name == "foreach-object" && (c.has("-membername") || len(c.named) == 0 && c.rest().block == nil) {
		member := strings.ToLower(c.take("-membername").one())
		ps.method(items, member, c.positional)
		return items.property(member)
	}
	for _, name := range slices.Sorted(maps.Keys(c.named)) {
		c.named[name] = invoke(c.named[name])
	}
	for i, arg := range c.positional {
		if v := invoke(arg); arg.block != nil && pipedPathCmdlets[c.name] {
			c.positional[i] = v
		}
	}
	return all
}

// shadowCopies stands for the objects of Windows's shadow copies.
const shadowCopies = "Win32_ShadowCopy"

var otherDrives = lazyRegexp(`^(?i)(?:(env)|(hk[a-z]{1,2}|registry:)|variable|function|alias|cert|wsman):/?`)

// otherDrive interprets a cmdlet whose paths name no files, but variables or keys of the registry.
func (ps *psShell) otherDrive(c *cmdletCall) (v psValue, all bool) {
	var files []string
	for _, name := range c.named["-path"].texts {
		drive := otherDrives().FindStringSubmatch(name)
		switch {
		case name == shadowCopies && c.name == "remove-item":
			ps.run([]string{"remove-ciminstance", name}, psValue{})
		case drive == nil:
			files = append(files, name)
		case drive[1] != "" && strings.HasPrefix(c.name, "get-"):
			variable := strings.ToUpper(name[len(drive[0]):])
			if variable == "" || hasGlob(variable) {
				v = v.with(ps.run([]string{"printenv"}, psValue{}))
			} else {
				v = v.with(ps.run([]string{"printenv", variable}, psValue{}))
			}
		case drive[2] != "" && c.name == "remove-item":
			key := strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(name), "registry::"), ":", "")
			ps.run([]string{"reg", "delete", key}, psValue{})
		case drive[2] != "":
			v = v.with(psText(name))
		default:
			v = v.with(psText(unknown))
		}
	}
	if len(files) == len(c.named["-path"].texts) {
		return v, false
	}
	c.named["-path"] = psText(files...)
	return v, len(files) == 0
}

// absolute returns files by names that hold in any working directory.
func (ps *psShell) absolute(files psValue) psValue {
	files = files.mapped(func(name string) string {
		if root, _ := splitRoot(name); root != "" || strings.IndexByte(name, planeByte) == 0 {
			return name
		}
		return ps.pwd() + "/" + name
	})
	files.isFiles = true
	return files
}

// listFiles interprets Get-ChildItem. What it finds is spelled as globs.
func (ps *psShell) listFiles(c *cmdletCall) (found psValue) {
	if len(c.named["-path"].texts) == 0 {
		c.named["-path"] = psText(".")
	}
	patterns := psValue{}.with(c.take("-filter")).with(c.named["-include"]).texts
	ps.run(ps.argv(c), psValue{})
	for _, name := range ps.absolute(c.named["-path"]).texts {
		dir, names := strings.TrimSuffix(name, "/"), patterns
		// A name with a wildcard or an extension is taken for files, and any other for a folder.
		if base := path.Base(name); hasGlob(base) || fileName().MatchString(base) {
			dir = path.Dir(name)
			if len(names) == 0 {
				names = []string{base}
			}
		}
		if c.has("-recurse") || c.has("-depth") {
			dir += "/**"
		}
		if len(names) > 0 && strings.Trim(strings.Join(names, ""), "*.") != "" {
			found.texts = append(found.texts, ps.combine([]string{dir}, "/", names)...)
		} else if strings.HasSuffix(dir, "/**") {
			found.texts = append(found.texts, dir)
		} else {
			found.texts = append(found.texts, dir+"/*")
		}
	}
	found.isFiles = true
	if c.has("-name") && !c.has("-recurse") && len(c.named["-path"].texts) == 1 {
		return found.property("name")
	}
	return found
}

var fileName = lazyRegexp(`^\.env|[^.]\.[A-Za-z]\w{0,4}$`)

// narrowRemoval spells what Remove-Item deletes as rm would be given it.
func (ps *psShell) narrowRemoval(c *cmdletCall) {
	patterns := psValue{}.with(c.named["-filter"]).with(c.named["-include"]).texts
	var paths []string
	for _, name := range c.named["-path"].with(c.rest().mapped(windowsPath)).texts {
		if dir, ok := strings.CutSuffix(name, "*.*"); ok {
			name = dir + "*"
		}
		switch dir, isTree := strings.CutSuffix(name, "/**"); {
		case len(patterns) > 0 && strings.Trim(strings.Join(patterns, ""), "*.") != "":
			paths = append(paths, ps.combine([]string{path.Join(strings.TrimRight(dir, "*"), "**")}, "/", patterns)...)
		case isTree:
			paths, c.named["-recurse"] = append(paths, dir+"/*"), psValue{}
		default:
			paths = append(paths, name)
		}
	}
	c.named["-path"], c.positional = psText(paths...), nil
}

// output returns the objects that a cmdlet puts out, if more is known of them than a hole.
func (ps *psShell) output(c *cmdletCall) (v psValue, ok bool) {
	paths := c.named["-path"]
	switch c.name {
	case "write-output":
		return c.take("-inputobject").with(c.rest()).with(c.input), true
	case "write-host", "out-null":
		return psValue{}, true
	case "sort-object", "get-unique":
		return c.input, true
	case "out-string":
		return psText(c.input.lines()), true
	case "where-object":
		return c.input.mapped(someOf), true
	case "select-object":
		if c.has("-expandproperty") {
			return c.input.property(strings.ToLower(c.named["-expandproperty"].one())), true
		}
		return c.input.mapped(someOf), true
	case "get-item", "resolve-path", "convert-path", "new-item":
		return ps.absolute(paths), true
	case "get-location":
		return psText(ps.pwd()), true
	case "new-temporaryfile":
		return psText(ps.windowsVariable("TEMP") + "/tmpXXXX.tmp"), true
	case "new-guid", "get-random", "get-date":
		return psText("XXXXXXXX"), !c.input.piped && !strings.ContainsAny(strings.Join(ps.argv(c), " "), `/\'"$`)
	case "join-path":
		return ps.joinPaths([]psValue{paths, c.take("-childpath"), psText(path.Join(c.rest().texts...))}), true
	case "split-path":
		if c.has("-leaf") {
			return paths.mapped(path.Base), true
		}
		return paths.mapped(parentFolder), !c.has("-qualifier")
	case "get-command":
		name := c.take("-name")
		return psValue{texts: name.texts, fields: map[string]psValue{"source": name, "path": name}},
			!hasGlob(name.one())
	case "get-wmiobject", "get-ciminstance":
		query := strings.ToLower(strings.Join(ps.argv(c), " "))
		return psText(shadowCopies), strings.Contains(query, "win32_shadowcopy")
	case "get-content":
		content, ok := ps.stored(paths.one())
		return psText(content), ok
	}
	return ps.sideEffect(c)
}

// sideEffect interprets the cmdlets that run something, or change what later ones do.
func (ps *psShell) sideEffect(c *cmdletCall) (v psValue, ok bool) {
	switch c.name {
	case "set-content", "add-content", "out-file", "tee-object":
		content := c.take("-value").with(c.input).lines()
		for _, name := range c.named["-path"].texts {
			ps.store(name, content+"\n", c.name == "add-content" || c.has("-append"))
		}
		if c.name == "tee-object" {
			return c.input, true
		}
	case "invoke-expression":
		if code := c.named["-command"].one(); !isBlur(code) {
			v = ps.evaluate(code)
		}
	case "set-alias":
		put(&ps.aliases, strings.ToLower(c.take("-name").one()), c.take("-value").one())
	case "set-variable":
		name := strings.ToLower(c.take("-name").one())
		ps.vars[name] = c.take("-value").with(c.input)
	case "new-object":
		class := "[" + strings.ToLower(c.take("-typename").one()) + "]"
		return ps.method(psText(class), "new", []psValue{c.take("-argumentlist")}), true
	case "start-process":
		sub := *ps.shell
		if dir := c.named["-workingdirectory"].one(); dir != "" {
			sub.state = sub.state.in(sub.locate(windowsPath(dir)))
		}
		for _, name := range c.take("-filepath").texts {
			sub.launch(name, splitWindowsLine(strings.Join(c.take("-argumentlist").texts, " ")))
		}
	default:
		return v, false
	}
	return v, true
}

func runInvokeExpression(p *process) {
	p.markShellText(strings.Join(slices.Concat(p.values("-command"), p.operands), " "))
}
