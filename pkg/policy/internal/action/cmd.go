package action

import (
	"path"
	"slices"
	"strings"
)

var cmdRuns = lazyRegexp(`^(?i)(//?[a-z](:\w+)?)*?//?[ckr]`)

// runCmd stands for cmd.exe. Git Bash users write its switches with two slashes.
func runCmd(p *process) {
	line := p.stdin
	if i := slices.IndexFunc(p.args, cmdRuns().MatchString); i >= 0 {
		words := slices.Clone(p.args[i:])
		words[0] = words[0][len(cmdRuns().FindString(words[0])):]
		words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
		for j, word := range words {
			// A first word that is no path is a line of its own, whose quotes cmd drops.
			isLine := j == 0 && (len(words) == 1 || !strings.ContainsAny(before(word, " "), `/\`))
			if !isLine && strings.Contains(word, " ") && !strings.Contains(word, `"`) {
				words[j] = `"` + word + `"`
			}
		}
		line = strings.Join(words, " ")
	}
	// It drops the quotes around a whole line.
	if inner, ok := strings.CutPrefix(line, `"`); ok && strings.HasSuffix(inner, `"`) &&
		(inner[0] == '"' || strings.Count(inner, `"`) == 1) {
		line = inner[:len(inner)-1]
	}
	if strings.IndexByte(line, planeByte) == 0 || fetched(line) {
		p.markIfUnknown(line)
	}
	sub := p.host()
	sub.cmd(line)
	p.printed = true
}

// A cmdShell interprets the language of cmd.exe without running it. It takes every branch, so
// it reads brackets, conditions and loops only to find the commands in them.
type cmdShell struct {
	*shell
	loops map[byte][]string // the values of each variable of a "for"
	depth int               // of the brackets that are open
}

// cmd interprets text for cmd.exe.
func (sh *shell) cmd(script string) {
	sh.scriptLeft -= len(script)
	if sh.scriptLeft < 0 {
		sh.markTruncated()
		return
	}
	c := &cmdShell{shell: sh}
	script = strings.NewReplacer("^\r\n", "", "^\n", "", "\r", "").Replace(script)
	for line := range strings.Lines(script) {
		c.line(strings.TrimSuffix(line, "\n"))
	}
}

// cmdToken matches an operator, a redirection or a word. A quote need not be closed.
var cmdToken = lazyRegexp(`&&|\|\||[&|()]|\d?>&\d|\d?>>?|<|(?:"[^"]*"?|\^.?|[^\s&|()<>"^])+`)

func (c *cmdShell) line(line string) {
	line = c.expandPercents(line) // before any command of the line runs
	if !c.spend(few * len(line)) {
		return
	}
	tokens := cmdToken().FindAllString(line, -1)
	stdin, result, op := c.stdin, always(c.state), ""
	for len(tokens) > 0 && c.spend(stepCost) {
		var skipped outcome
		if op == "&&" {
			c.state, skipped.failed = result.ok, result.failed
		}
		var words []string
		words, tokens = c.cutCommand(tokens)
		out := c.capture(func() { result = c.redirected(words).join(skipped) })
		c.state, c.stdin, op = result.either(), stdin, ""
		if len(tokens) > 0 {
			op, tokens = tokens[0], tokens[1:]
		}
		if op == "|" {
			c.stdin = out
		} else {
			c.print(out)
		}
	}
}

var (
	cmdCondition = lazyRegexp(`^(?i)(exist|defined|errorlevel|cmdextversion)$`)
	cmdLoopName  = lazyRegexp(`^%%?[A-Za-z]$`)
)

// cutCommand returns the words of the next simple command, and the tokens from its end on.
func (c *cmdShell) cutCommand(tokens []string) (words, rest []string) {
	for len(tokens) > 0 {
		switch first := strings.ToLower(strings.TrimLeft(tokens[0], "@")); {
		case first == "rem", strings.HasPrefix(first, ":"):
			return nil, nil
		case first == "(":
			c.depth++
		case first == ")":
			c.depth = max(0, c.depth-1)
		case first == "if":
			tokens = afterCondition(tokens[1:])
			continue
		case first == "for":
			tokens = c.loop(tokens[1:])
			continue
		case first != "" && first != "else" && first != "do" && first != "call":
			ends := func(t string) bool { return t[0] == '&' || t[0] == '|' || t == ")" && c.depth > 0 }
			end := slices.IndexFunc(tokens, ends)
			if end < 0 {
				end = len(tokens)
			} else if tokens[end] == ")" {
				c.depth--
			}
			return tokens[:end], tokens[end:]
		}
		tokens = tokens[1:]
	}
	return nil, nil
}

func afterCondition(tokens []string) []string {
	for len(tokens) > 0 && (strings.EqualFold(tokens[0], "/i") || strings.EqualFold(tokens[0], "not")) {
		tokens = tokens[1:]
	}
	n := 3 // as in a EQU b
	switch {
	case len(tokens) < 2:
	case cmdCondition().MatchString(tokens[0]), strings.HasSuffix(tokens[0], "=="),
		strings.HasPrefix(tokens[1], "==") && tokens[1] != "==":
		n = 2
	case strings.Contains(tokens[0], "=="):
		n = 1
	}
	return tokens[min(n, len(tokens)):]
}

// loop gives the variable of a "for" its values, and returns the tokens of the body.
func (c *cmdShell) loop(tokens []string) []string {
	name := slices.IndexFunc(tokens, cmdLoopName().MatchString)
	end := slices.IndexFunc(tokens, func(t string) bool { return strings.EqualFold(t, "do") })
	if name < 0 || end < name+4 || !c.enter(wordCost*end) {
		c.markIncomplete()
		return nil
	}
	defer c.leave()
	switches, set := strings.ToLower(strings.Join(tokens[:name], " ")), tokens[name+3:end-1]
	values := c.operands(set)
	switch text := strings.Join(set, " "); {
	case strings.Contains(switches, "/f") && strings.IndexAny(text, "'`") == 0:
		inner := cmdShell{shell: c.shell, loops: c.loops}
		out := c.capture(func() { inner.line(strings.Trim(text, "'`")) })
		values = strings.Split(strings.TrimSpace(out), "\n")
	case strings.Contains(switches, "/f"):
		values = []string{c.capture(func() { c.exec(translateBuiltin("type", values), nil) })}
	case strings.Contains(switches, "/r"):
		roots := slices.DeleteFunc(c.operands(tokens[:name]), cmdSwitch().MatchString)
		values = c.combine([]string{append(roots, ".")[0]}, "/**/", values)
	}
	put(&c.loops, tokens[name][len(tokens[name])-1], values)
	return tokens[end:]
}

var (
	cmdEscape   = lazyRegexp(`"[^"]*"?|\^.?`)
	cmdVariable = lazyRegexp(`%%?(?:~[fdpnxs]*)?[A-Za-z]|![A-Za-z_]\w*!`)
)

// expand returns what a word stands for in each round of the loops around it. Its quotes stay.
func (c *cmdShell) expand(word string) (words []string) {
	word = cmdEscape().ReplaceAllStringFunc(word, func(s string) string { return strings.TrimPrefix(s, "^") })
	start := 0
	for _, span := range cmdVariable().FindAllStringIndex(word, -1) {
		values, ok := c.loops[word[span[1]-1]]
		if word[span[0]] == '!' {
			values, ok = []string{c.windowsVariable(word[span[0]+1 : span[1]-1])}, true
		}
		if ok {
			words, start = c.combine(words, word[start:span[0]], values), span[1]
		}
	}
	return c.combine(words, word[start:], nil)
}

var cmdOperand = lazyRegexp(`(?:"[^"]*"?|[^,;"])+`)

// operands returns words as cmd's own commands read them: also parted by commas, and unquoted.
func (c *cmdShell) operands(words []string) (all []string) {
	for _, word := range words {
		for _, text := range c.expand(word) {
			for _, part := range cmdOperand().FindAllString(text, -1) {
				all = append(all, strings.ReplaceAll(part, `"`, ""))
			}
		}
	}
	return all
}

// redirected interprets a simple command with its redirections.
func (c *cmdShell) redirected(tokens []string) (result outcome) {
	var words []string
	var sinks []sink
	for i := 0; i < len(tokens); i++ {
		op := strings.TrimLeft(tokens[i], "0123456789")
		switch {
		case strings.HasPrefix(op, ">&"):
		case (op == "<" || op == ">" || op == ">>") && i+1 < len(tokens):
			i++
			for _, name := range c.operands(tokens[i : i+1]) {
				if op == "<" {
					c.stdin = c.capture(func() { c.exec(translateBuiltin("type", []string{name}), nil) })
				} else {
					sinks = append(sinks, sink{name: windowsPath(name), add: op == ">>"})
				}
			}
		default:
			words = append(words, tokens[i])
		}
	}
	out := c.capture(func() { result = c.simple(words) })
	for _, s := range sinks {
		c.redirectTo(s.name, out, s.add)
	}
	c.print(out)
	return result
}

// cmdJoined matches one of cmd's commands with no space after it, as in rd/s and cd\.
var cmdJoined = lazyRegexp(`^(?i)(?:(rd|rmdir|del|erase|dir|cmd)([/,;].*)|(cd|echo)([./\\].*))$`)

func (c *cmdShell) simple(words []string) outcome {
	if len(words) == 0 {
		return always(c.state)
	}
	word, words := strings.ReplaceAll(c.expand(strings.TrimLeft(words[0], "@"))[0], `"`, ""), words[1:]
	if m := cmdJoined().FindStringSubmatch(word); m != nil {
		word, words = m[1]+m[3], slices.Concat([]string{m[2] + m[4]}, words)
	}
	var expanded []string
	for _, w := range words {
		expanded = append(expanded, c.expand(w)...)
	}
	line := strings.Join(expanded, " ")
	switch name := strings.ToLower(word); {
	case len(name) == 2 && name[1] == ':':
		return c.exec([]string{"cd", word + "/"}, nil)
	case name == "cd", name == "chdir", name == "pushd":
		dir := strings.Join(slices.DeleteFunc(c.operands(words), cmdSwitch().MatchString), " ")
		return c.exec([]string{"cd", windowsPath(dir)}, nil)
	case name == "echo":
		c.capture(func() { c.exec([]string{"echo", line}, nil) })
		c.print(line + "\n")
	case name == "set" && strings.Contains(line, "="):
		variable, value, _ := strings.Cut(strings.ReplaceAll(line, `"`, ""), "=")
		if strings.HasPrefix(variable, "/") {
			variable, value = strings.TrimSpace(variable[min(2, len(variable)):]), blur(c.stdin)
		}
		c.assign(strings.ToUpper(variable), value)
	case name == "set":
		return c.exec([]string{"printenv"}, nil)
	case name == "start":
		c.start(expanded)
	case name == "dir":
		c.list(c.operands(words))
	case cmdBuiltins[name] != "":
		return c.exec(translateBuiltin(name, c.operands(words)), nil)
	case name != "exit": // which may not be reached
		return c.exec(nativeArguments(append([]string{windowsPath(word)}, splitWindowsLine(line)...)), nil)
	}
	return always(c.state)
}

// start interprets "start", whose first quoted word is the title of a window.
func (c *cmdShell) start(words []string) {
	sub, titled := *c, false
	sub.shell = new(*c.shell)
	for ; len(words) > 0; words = words[1:] {
		if strings.EqualFold(words[0], "/d") && len(words) > 1 {
			words = words[1:]
			sub.state = sub.state.in(sub.locate(windowsPath(strings.Trim(words[0], `"`))))
		} else if strings.HasPrefix(words[0], `"`) && !titled {
			titled = true
		} else if !strings.HasPrefix(words[0], "/") {
			break
		}
	}
	if argv := splitWindowsLine(strings.Join(words, " ")); len(argv) > 0 {
		sub.launch(argv[0], argv[1:])
	}
}

// list interprets "dir", and prints globs for what it finds.
func (c *cmdShell) list(args []string) {
	c.capture(func() { c.exec(translateBuiltin("dir", args), nil) })
	names, switches := cutSwitches(args)
	for _, name := range c.combine(names, "", nil) {
		dir, base := path.Split(name)
		isFolder := !hasGlob(base) && !fileName().MatchString(base) && (dir != "" || base == "")
		switch {
		case switches["s"] && isFolder:
			name = path.Join(name, "**")
		case switches["s"]:
			name = path.Join(dir, "**", base)
		case hasGlob(base):
			name = base
		default:
			name = "*"
		}
		c.print(name + "\n")
	}
}

// cmdBuiltins holds the cmdlets that do what cmd's own commands for files do.
var cmdBuiltins = byWord(map[string]string{
	"rd rmdir del erase": "remove-item", "dir": "get-childitem", "type": "get-content", "copy": "copy-item",
	"move": "move-item", "ren rename": "rename-item", "md mkdir": "new-item",
})

var cmdSwitch = lazyRegexp(`^(?i)(//?(-?[a-z?]|a-?[dhrs]|[a-z]:[-\w]*))+$`)

// cutSwitches parts args into paths and the names of switches.
func cutSwitches(args []string) (names []string, switches set) {
	switches = set{}
	for _, arg := range args {
		if !cmdSwitch().MatchString(arg) {
			names = append(names, windowsPath(arg))
			continue
		}
		for name := range strings.SplitSeq(strings.ToLower(arg), "/") {
			switches[name] = true
		}
	}
	return names, switches
}

// translateBuiltin returns the call of a cmdlet that does what one of cmd's own commands does.
func translateBuiltin(name string, args []string) []string {
	argv := []string{cmdBuiltins[name]}
	names, switches := cutSwitches(args)
	isDel, recurses := name == "del" || name == "erase", switches["s"]
	for i, file := range names {
		if isDel && strings.HasSuffix(file, "*.*") {
			file = strings.TrimSuffix(file, ".*")
		}
		// With /s, del looks for the name in every folder below.
		base := path.Base(file)
		if isDel && switches["s"] && base != "*" && (hasGlob(base) || fileName().MatchString(base)) {
			file, recurses = path.Join(path.Dir(file), "**", base), recurses && len(names) > 1
		}
		names[i] = file
	}
	switch {
	case switches["?"]:
		return argv
	case recurses:
		argv = append(argv, "-recurse")
	case argv[0] == "rename-item" && len(names) == 2:
		names[1] = parentFolder(names[0]) + "/" + names[1]
	}
	if slices.ContainsFunc(names, func(s string) bool { return strings.HasPrefix(s, "-") }) {
		argv = append(argv, "--")
	}
	return append(argv, names...)
}

// runCmdBuiltin stands for rd, del and erase where it is not known which shell reads them.
func runCmdBuiltin(p *process) {
	sub := p.host()
	sub.exec(translateBuiltin(p.name, p.args), nil)
}
