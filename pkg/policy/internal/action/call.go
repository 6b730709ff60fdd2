package action

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/internal/tools"
)

// What the last word of an argument's name says that it holds.
var (
	commandWords = setOf("command commands cmd cmds cmdline script argv")
	pathWords    = setOf("path paths filepath file files filename filenames dir directory directories folder")
	urlWords     = setOf("url urls uri uris endpoint href webhook")
	sourceWords  = setOf("source sources src from old")
	targetWords  = setOf("destination dest dst to new target output out")
)

// What the letters of an argument's whole name say that it holds.
var (
	dirNames     = setOf("workdir cwd workingdir workingdirectory")
	contentNames = setOf(`content contents text filetext oldstring newstring oldstr newstr oldtext newtext
		newsource pattern`)
)

// A reader finds the facts in the arguments of a tool call.
type reader struct {
	shell
	tool
	done facts[[2]string] // the folders and text of the lines interpreted
	ran  bool             // a command has been found
}

func (a *analysis) reader() *reader {
	return &reader{shell: shell{analysis: a, state: &state{dirs: []string{a.workspace}}, stdin: unknown}}
}

// toolCall records what call does and returns the capability of its tool.
func (a *analysis) toolCall(call Call) string {
	a.programs = cmp.Or(call.Programs, a.programs)
	if call.Roots == nil {
		call.Roots = []string{call.Dir}
	}
	a.roots = Roots(call.Roots)
	defer a.databaseTool(call)
	if IsShell(call.Tool) {
		a.tree = workTree{clean: call.Git.Clean, defaultBranch: call.Git.DefaultBranch}
	}
	a.splitter = call.splitter
	r := a.reader()
	r.tool = identify(call.Tool)
	if r.kind == editorTool && call.Args["command"] == "view" {
		r.capability, r.access = capRead, Read
	}
	if r.kind == globTool {
		r.trace = &trace{use: UseName}
	}
	switch read, known := claudeTools[call.Tool], tools.Find(call.Tool); {
	case read != nil:
		r.tool = tool{}
		read(r, call.Args)
	case known.Does == tools.Note: // A path, a URL or a command among its arguments is merely mentioned.
		r.tool = tool{}
	case known.Returns == tools.Browser:
		r.tool, r.trace = tool{}, nil
		r.browser(known.Does, "", call.Args)
	default:
		r.object(call.Args)
	}
	r.state = r.workdir(call.Args)
	r.allowedDomains(call.Args)
	r.implied(call.Args)

	described := ""
	for _, d := range call.Described {
		described = cmp.Or(described, d.Capability)
		a.addCapability(d.Capability)
		r.describe(d, call.Args)
	}
	r.line(sanitise(call.RawCommand))
	if (r.kind == shellTool || r.kind == powerShellTool) && !r.ran {
		a.markIncomplete() // its command is somewhere that we do not look
	}
	a.addCapability(r.capability)
	return cmp.Or(described, r.capability, a.evidentCapability())
}

// evidentCapability returns the weightiest capability that the facts show.
func (a *analysis) evidentCapability() string {
	if len(a.commands) > 0 || a.incomplete {
		return capExecute
	}
	for _, name := range []string{capDelete, capWrite, capEgress, capRead} {
		if slices.Contains(a.capabilities, name) {
			return name
		}
	}
	return ""
}

// workdir returns the state in the working directory that args ask for.
func (r *reader) workdir(args map[string]any) *state {
	var names, dirs []string
	for name, value := range args {
		if _, ok := value.(string); ok && dirNames[lettersOf(name)] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		dirs = union(dirs, r.locate(r.toolPath(sanitise(args[name].(string)))))
	}
	if len(dirs) == 0 {
		return r.state
	}
	return r.state.in(dirs)
}

// object reads the members of the arguments, or of an object inside them.
func (r *reader) object(args map[string]any) {
	defer func(outer *state, t tool) { r.state, r.tool = outer, t }(r.state, r.tool)
	r.state = r.workdir(args)
	if args["recursive"] == true {
		r.extent = wholeTree
	}
	if r.access == "" && r.capability == "" && args["content"] != nil {
		r.access = Write
	}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		words := splitName(name)
		switch {
		case !r.holdsCommand(words):
		case strings.HasSuffix(name, "s"):
			r.commands(args[name])
		default:
			r.command(args[name], args["args"])
		}
		r.value(words, args[name])
	}
}

func (r *reader) holdsCommand(words []string) bool {
	switch name := strings.Join(words, ""); {
	case len(words) == 0, r.kind == editorTool:
		return false
	case r.kind == stdinTool:
		return name == "chars" || name == "input" || commandWords[name]
	case r.kind == patchTool:
		return name == "patch" || name == "patchtext" || name == "input" || commandWords[name]
	default:
		return name == "commandline" || commandWords[words[len(words)-1]]
	}
}

// value reads a value whose name is made of words.
func (r *reader) value(words []string, value any) {
	if !r.enter(1) {
		return
	}
	defer r.leave()
	switch value := value.(type) {
	case map[string]any:
		r.object(value)
	case []any:
		for _, element := range value {
			r.value(words, element)
		}
	case string:
		r.argument(words, sanitise(value))
	}
}

// argument judges a string by its name and by its form.
func (r *reader) argument(words []string, value string) {
	if len(words) == 0 {
		words = []string{""}
	}
	first, last, name := words[0], words[len(words)-1], strings.Join(words, "")
	transfers := r.kind == copyTool || r.kind == moveTool
	// A bare "source" or "to" may as well be an account or a mailbox.
	isPath := pathWords[last] ||
		transfers && (r.capability != "" || looksLikePath(value) && !strings.Contains(value, "@"))
	switch {
	case dirNames[name]:
	case contentNames[name] && strings.HasPrefix(r.capability, "filesystem."):
	case urlWords[last]:
		r.url(value, cmp.Or(r.access, Read))
	case isPath && sourceWords[first]:
		r.path(value, Read)
		if r.kind == moveTool {
			r.path(value, Delete)
		}
	case isPath && targetWords[first] && (transfers || r.access == "" && first != "target"):
		r.path(value, Write)
	case pathWords[last]:
		r.path(value, cmp.Or(r.access, Read))
		if r.kind == moveTool {
			r.path(value, Delete)
		}
	case last == "code" && r.kind == codeTool:
		r.markIncomplete()
	case isURL(value):
		r.url(value, cmp.Or(r.access, Read))
	case isPatch(value):
		r.patch(value)
	}
}

// implied records what a search reads without naming it as a path.
func (r *reader) implied(args map[string]any) {
	if r.kind != searchTool && r.kind != globTool {
		return
	}
	if len(r.paths.list) == 0 {
		r.addPath(".", Read, wholeTree)
	}
	dir, _ := args["path"].(string)
	dir = cmp.Or(r.toolPath(sanitise(dir)), ".")
	for _, name := range []string{"glob", "include"} {
		if glob, _ := args[name].(string); glob != "" {
			r.filter(dir, sanitise(glob))
			for _, one := range globInList.FindAllString(glob, maxFacts) {
				r.filter(dir, sanitise(one))
			}
		}
	}
	if pattern, _ := args["pattern"].(string); pattern != "" && r.kind == globTool {
		pattern = r.toolPath(sanitise(pattern))
		if root, _ := splitRoot(pattern); root == "" {
			pattern = dir + "/" + pattern
		}
		r.addPath(pattern, Read, itself)
	}
}

// describe reads the arguments that a policy has described.
func (r *reader) describe(d Description, args map[string]any) {
	for _, name := range d.Commands {
		r.command(args[name], nil)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Paths)) {
		for _, value := range texts(args[name]) {
			r.path(value, d.Paths[name])
		}
	}
	for _, name := range d.URLs {
		for _, value := range texts(args[name]) {
			r.url(value, Read)
		}
	}
}

// texts returns a value, or the elements of a list, as text. An object or a
// nested list is a hole.
func texts(value any) []string {
	list, isList := value.([]any)
	if !isList && value != nil {
		list = []any{value}
	}
	all := make([]string, len(list))
	for i, element := range list {
		switch element := element.(type) {
		case nil, []any, map[string]any:
			all[i] = unknown
		case string:
			all[i] = sanitise(element)
		default:
			all[i] = sanitise(fmt.Sprint(element))
		}
	}
	return all
}

// toolPath returns a path given to a tool as a shell would be given it.
func (sh *shell) toolPath(name string) string {
	if file, ok := filePath(name); ok {
		name = file
	}
	name = before(name, "\x00") // where a system call takes it to end
	if !strings.HasPrefix(sh.workspace, "/") && !strings.HasPrefix(name, "/") && !strings.HasPrefix(name, `\\`) {
		name = strings.ReplaceAll(name, `\`, "/") // the agent may be on Windows
	}
	for _, prefix := range []string{"$HOME/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			return "~/" + rest
		}
	}
	return name
}

func (r *reader) path(name string, access Access) {
	name = r.toolPath(name)
	if isURL(name) {
		r.addURL(name, URL{})
	}
	// A tool that does not know URLs takes https://../../x for a path.
	if !isURL(name) || strings.Contains(name, "..") {
		r.addPath(name, access, r.extent)
	}
}

func (r *reader) url(raw string, access Access) {
	if name, ok := filePath(raw); ok {
		r.addPath(name, access, r.extent)
	} else {
		r.addURL(raw, URL{Scheme: "https"})
	}
}

// command interprets a shell line or an argument vector, and the arguments
// that some tools take apart from it.
func (r *reader) command(value, args any) {
	if !r.spend(stepCost) {
		return
	}
	words, more := texts(value), texts(args)
	r.spend(cost(more))
	line, isLine := value.(string)
	if _, ok := args.(string); ok && isLine {
		line, more = line+" "+more[0], nil
	}
	switch {
	case len(words) == 0:
	case isLine && len(more) == 0:
		r.line(sanitise(line))
	case isLine:
		script := sanitise(line) + ` "$@"`
		r.interpret(func(sh *shell) outcome { return sh.from(sh.state.withParams(more)).script(script) })
	default:
		r.interpret(func(sh *shell) outcome { return sh.exec(slices.Concat(words, more), nil) })
		if strings.ContainsAny(words[0], " \n;|&") { // no program has such a name, so these are lines
			for _, line := range words {
				r.line(line)
			}
		}
	}
}

// commands interprets a list of commands, or a single one.
func (r *reader) commands(value any) {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	for _, element := range list {
		if _, isObject := element.(map[string]any); !isObject {
			r.command(element, nil)
		}
	}
}

// line interprets one line, unless that has been done.
func (r *reader) line(text string) {
	if text == "" || !r.spend(stepCost) {
		return
	}
	key := [2]string{strings.Join(r.state.dirs, "\x00"), text}
	if !r.spend(len(key[0])) || !r.done.add(key) {
		return
	}
	if isPatch(text) || r.kind == patchTool {
		r.patch(text)
	}
	r.interpret(func(sh *shell) outcome {
		switch {
		case r.kind == patchTool && isPatch(text):
			return always(sh.state)
		case r.kind == powerShellTool:
			sh.powerShell(text)
			return always(sh.state)
		case r.kind == stdinTool:
			sh.state = sh.state.in(nil)
		}
		return sh.anyShell(text)
	})
}

// interpret calls f with a new shell.
func (r *reader) interpret(f func(*shell) outcome) {
	r.ran = true
	sh := r.shell
	sh.from(f(&sh).either()).runUncalled()
}
