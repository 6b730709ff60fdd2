package action

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A Part is a piece of a call that can be judged by itself: one run of a program with its
// redirections, or one path or URL that a tool is given.
type Part struct {
	Commands []Command // at most one
	Paths    []Path
	URLs     []URL

	// Text spells the part for a shell, with its variables expanded and its known input.
	Text string
	// Line spells the command that brings it about, with the wrappers and the pipe that feeds it.
	Line string
	// Key is the same for two parts only if they do the same, given the same Dirs.
	Key [sha256.Size]byte
	// Dirs holds the folders that it may run in.
	Dirs []string
	// Exact is true if Key says all that it does: nothing in it is opaque or unknown.
	Exact bool
	// Wrapper is the part that starts this one and no other, as sudo does, or nil.
	Wrapper *Part
	// Piped is true if it reads the output of the part before it.
	Piped bool

	parent    *Part
	children  int
	pipe      *pipe
	report    *Command
	paths     facts[Path]
	urls      facts[URL]
	words     []string // its assignments and arguments, as spelled
	redirects []string
	input     string // as a here-string, if it is known
	remote    bool
	running   bool // its program is being followed
	awaiting  bool // it is a simple command whose program has not started yet
}

// A pipe holds the parts of one stage of a pipeline, for the next stage.
type pipe struct {
	parts []*Part

	// These sum up the parts, once sumUp has run.
	key   []byte
	line  string
	exact bool
}

// A splitter collects parts. An analysis has one only for [Split].
type splitter struct {
	parts   []*Part
	current *Part
	// retargeted is true once a command may have chosen another account, cluster or database.
	retargeted bool
}

// retargets matches the commands that choose what later ones act on.
var retargets = lazyRegexp(`^(source|\.|kubectx|kubens) |^\S+ (\S+ )*?` +
	`(use-context|set-context|get-credentials|update-kubeconfig|(config|account|context|workspace|stack) (set|use|select)) `)

// Split analyses a call as [Analyze] does, and returns its facts by the part that causes them.
// It returns nil if the analysis meets a bound.
func Split(ctx context.Context, call Call) []*Part {
	call.splitter = new(splitter)
	whole, err := Analyze(ctx, call)
	if err != nil || whole.Truncated || len(call.splitter.parts) > 4*maxFacts {
		return nil
	}
	var parts []*Part
	owned := map[string]bool{}
	for _, p := range call.splitter.parts {
		p.finish()
		if p.report != nil {
			owned[p.report.spelling()] = true
		}
		if p.report != nil || p.Paths != nil || p.URLs != nil || p.redirects != nil {
			parts = append(parts, p)
		}
	}
	// These are no run of a program, such as the opaque command that marks an incomplete analysis.
	for _, c := range whole.Commands {
		if !owned[c.spelling()] {
			p := &Part{report: &c, words: append([]string{c.Program}, c.Args...), Exact: true}
			p.finish()
			parts = append(parts, p)
		}
	}
	return parts
}

// Only returns a with the facts of some of its parts.
func (a Action) Only(parts []*Part) *Action {
	a.Commands, a.Paths, a.URLs = nil, nil, nil
	for _, p := range parts {
		a.Commands = append(a.Commands, p.Commands...)
		a.Paths = append(a.Paths, p.Paths...)
		a.URLs = append(a.URLs, p.URLs...)
	}
	return &a
}

// IsShell reports whether a tool is a host's own shell, which runs commands on the agent's machine.
func IsShell(tool string) bool {
	kind := identify(tool).kind
	isMCP := strings.Contains(tool, "__") || strings.ContainsAny(tool, ":/")
	return !isMCP && (kind == shellTool || kind == powerShellTool)
}

// HoldsCommand reports whether an argument of this name is read as a command.
func HoldsCommand(argument string) bool { return new(reader).holdsCommand(splitName(argument)) }

// beginPart makes a new part the owner of the facts that are found until end is called.
func (sh *shell) beginPart(simple bool) (end func()) {
	s := sh.splitter
	if s == nil {
		return func() {}
	}
	p := &Part{parent: s.current, pipe: sh.pipe, awaiting: simple, Exact: true}
	p.Dirs, p.remote = sh.state.dirs, sh.state.remote
	if p.parent != nil {
		p.parent.children++
		if p.parent.running { // or else it belongs to a redirection, or to a function of that name
			p.Wrapper = p.parent
		}
	}
	s.parts, s.current = append(s.parts, p), p
	return func() { s.current = p.parent }
}

// beginProgram is beginPart for a program, which shares the part of its redirections.
func (p *process) beginProgram(argv []string) (end func()) {
	s := p.splitter
	if s == nil {
		return func() {}
	}
	endPart := func() {}
	if s.current == nil || !s.current.awaiting {
		endPart = p.beginPart(true)
	}
	part := s.current
	part.report, part.awaiting, part.running = p.report, false, true

	part.Exact = part.Exact && !s.retargeted
	s.retargeted = s.retargeted || retargets().MatchString(strings.Join(argv, " "))

	// A variable with a capital may be in the environment, where it can choose another account or cluster.
	vars := p.state.withEnv(p.env).vars
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		isAssigned := slices.ContainsFunc(p.env, func(a string) bool { return strings.HasPrefix(a, name+"=") })
		if isAssigned || name != "" && 'A' <= name[0] && name[0] <= 'Z' {
			part.words = append(part.words, name+"="+spell(vars[name].value))
			part.Exact = part.Exact && known(vars[name].value)
			p.spend(len(vars[name].value))
		}
	}
	for _, word := range argv {
		part.words = append(part.words, spell(word))
	}
	if p.stdin != "" && !isBlur(p.stdin) {
		part.input = "<<< " + spell(strings.TrimSuffix(p.stdin, "\n"))
	}
	return func() {
		part.running = false
		endPart()
	}
}

// noteRedirect adds a redirection to the current part, unless it only discards or joins streams.
func (sh *shell) noteRedirect(operator, word string) {
	isJoin := strings.HasSuffix(operator, "&") && (word == "-" || isNumber(word))
	if sh.splitter != nil && word != "/dev/null" && !isJoin {
		p := sh.splitter.current
		p.redirects = append(p.redirects, operator+" "+spell(word))
		p.Exact = p.Exact && known(word)
	}
}

// pipeFrom runs a stage of a pipeline, and returns its parts.
func (a *analysis) pipeFrom(stage func()) *pipe {
	if a.splitter == nil {
		stage()
		return nil
	}
	start := len(a.splitter.parts)
	stage()
	return &pipe{parts: slices.Clip(a.splitter.parts[start:])}
}

// owner returns the part that a fact belongs to. Outside any command, each fact is its own.
func (s *splitter) owner() *Part {
	if s.current != nil {
		return s.current
	}
	s.parts = append(s.parts, &Part{Exact: true})
	return s.parts[len(s.parts)-1]
}

func (a *analysis) recordPath(p Path) {
	a.paths.add(p)
	if a.splitter != nil {
		a.splitter.owner().paths.add(p)
	}
}

func (a *analysis) recordURL(u URL) {
	a.urls.add(u)
	if a.splitter != nil {
		a.splitter.owner().urls.add(u)
	}
}

// shells run the commands of their script as if those stood on the line.
var shells = setOf("sh bash zsh dash ksh eval powershell pwsh cmd")

// isTransparent reports whether p changes nothing about the parts that it starts.
func (p *Part) isTransparent() bool {
	return p.children > 0 && p.redirects == nil && (p.report == nil || shells[p.report.Program])
}

// finish fills in the exported fields. The parts that start or feed p have been finished.
func (p *Part) finish() {
	p.Paths, p.URLs, p.Piped = p.paths.list, p.urls.list, p.pipe != nil
	p.Line = strings.Join(slices.Concat(p.words, p.redirects), " ")
	p.Text = strings.TrimSpace(p.Line + " " + p.input)
	key := sha256.New()
	fmt.Fprintf(key, "%q %v", p.Text, p.URLs)
	for _, path := range p.Paths {
		fmt.Fprintf(key, "%q %s %t", path.Path, path.Access, path.Recursive)
	}
	if c := p.report; c != nil {
		p.Commands = []Command{*c}
		p.Exact = p.Exact && !c.Opaque && !c.Dynamic && !c.Downloaded
		if p.isTransparent() {
			p.Text = c.Program // its script is in the parts that it starts
		}
	}
	isUnknown := func(dir string) bool { return strings.HasPrefix(dir, anywhere) }
	p.Exact = p.Exact && (p.remote || !slices.ContainsFunc(p.Dirs, isUnknown))

	if p.pipe != nil {
		p.pipe.sumUp()
		key.Write(p.pipe.key)
		p.Line, p.Exact = p.pipe.line+" | "+p.Line, p.Exact && p.pipe.exact
	}
	if p.Wrapper != nil && p.Wrapper.children > 1 {
		p.Wrapper = nil
	}
	outer := p.parent
	for outer != nil && outer.isTransparent() {
		outer = outer.parent
	}
	if outer != nil {
		fmt.Fprintf(key, "%x %q", outer.Key, outer.Dirs)
		p.Line, p.Dirs, p.Exact = outer.Line, outer.Dirs, p.Exact && outer.Exact
	}
	if len(p.Line) > maxLine {
		p.Line = ""
	}
	key.Sum(p.Key[:0])
}

// maxLine keeps the cost of a long pipeline linear, where each Line holds the one before.
const maxLine = 4096

func (p *pipe) sumUp() {
	if p.key != nil {
		return
	}
	key := sha256.New()
	p.exact = true
	for _, part := range p.parts {
		fmt.Fprintf(key, "%x %q", part.Key, part.Dirs)
		p.line, p.exact = part.Line, p.exact && part.Exact
	}
	p.key = key.Sum(nil)
}

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./*?^-][\w@%+=:,./*?^~-]*$`)

// spell returns text as one word of a shell. A glob stays a glob, as it does in the analysis.
func spell(text string) string {
	if text == home {
		return "~"
	}
	if rest, ok := strings.CutPrefix(text, home+"/"); ok {
		return "~/" + strings.TrimSuffix(spell(rest), "''")
	}
	if text = show(text); needsNoQuotes.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
