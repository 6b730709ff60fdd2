package action

import (
	"context"
	"slices"
	"strings"
)

// Bounds on one analysis. Passing any of them truncates the action.
const (
	maxScript = 512 << 10 // bytes of shell text parsed, nested shells included
	maxDepth  = 100       // statements, expansions, wrappers and JSON values inside one another
	maxFacts  = 4096      // commands, paths and URLs, each

	// All other work is paid for in fuel. A byte of text costs one unit.
	maxFuel  = 16 << 20
	stepCost = 256 // a statement, a command, a path or a URL
	wordCost = 64
)

// The capabilities that facts imply or tools are known to have.
const (
	capExecute = "process.execute"
	capRead    = "filesystem." + Read
	capWrite   = "filesystem." + Write
	capDelete  = "filesystem." + Delete
	capEgress  = "network.egress"
	capSpawn   = "agent.spawn"
)

// An analysis collects the facts of one call.
type analysis struct {
	ctx       context.Context
	programs  *Table
	workspace string // the working directory: resolved, or "." if unknown
	roots     []string

	commands     []*Command
	paths        facts[Path]
	urls         facts[URL]
	capabilities []string
	splitter     *splitter // nil unless the facts are wanted by part

	files    map[string]string     // what the call itself puts in files, by path
	routines map[string][]*routine // functions and aliases, by name
	pending  []*routine            // those and traps, in order of definition
	lists    [][]string            // the folders that each $PWD or $OLDPWD may have named

	hasSocket bool // a descriptor may lead to another machine
	exporting int  // how many words of "export" are being expanded

	tree workTree

	watched        *Row // the row whose example this is, if any
	watchedMatches bool

	fuel       int
	scriptLeft int
	depth      int
	incomplete bool // something may run that is not in commands
	truncated  bool // a bound is why it is incomplete
}

func newAnalysis(ctx context.Context, dir string) *analysis {
	workspace := resolve(".", sanitise(dir))
	if !isResolved(workspace) || len(workspace) > maxDirLen {
		workspace = "."
	}
	return &analysis{
		ctx:        ctx,
		programs:   builtinTable(),
		workspace:  workspace,
		fuel:       maxFuel,
		scriptLeft: maxScript,
	}
}

// put sets a key in a map that most calls never need, and so is made only then.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// markIncomplete records that something may run which the analysis cannot name.
func (a *analysis) markIncomplete() { a.incomplete = true }

// markTruncated records that the analysis has met a bound.
func (a *analysis) markTruncated() { a.incomplete, a.truncated = true, true }

// spend pays for work and reports whether it may be done. After one refusal
// it refuses everything.
func (a *analysis) spend(cost int) bool {
	a.fuel -= cost
	if a.fuel < 0 || a.ctx.Err() != nil {
		a.fuel = -1
		a.markTruncated()
		return false
	}
	return true
}

// enter goes one level deeper, if it may. The caller must then call leave.
func (a *analysis) enter(cost int) bool {
	if a.depth == maxDepth || !a.spend(cost) {
		a.markTruncated()
		return false
	}
	a.depth++
	return true
}

func (a *analysis) leave() { a.depth-- }

func (a *analysis) addCapability(name string) {
	if name != "" && !slices.Contains(a.capabilities, name) {
		a.capabilities = append(a.capabilities, name)
	}
}

// action returns what was found.
func (a *analysis) action(capability string) Action {
	for _, c := range a.commands {
		c.Kinds = a.programs.kinds[c.Program]
	}
	commands := distinct(a.commands)
	if a.paths.overflow || a.urls.overflow || len(commands) > maxFacts {
		a.markTruncated()
	}
	if a.incomplete {
		commands = append(commands[:min(len(commands), maxFacts)], Command{Opaque: true})
	}
	if len(commands) > 0 {
		a.addCapability(capExecute)
	}
	a.addCapability(capability)
	slices.Sort(a.capabilities)
	return Action{
		Capability:   capability,
		Capabilities: a.capabilities,
		Commands:     commands,
		Paths:        a.paths.list,
		URLs:         a.urls.list,
		Truncated:    a.truncated,
	}
}

// distinct merges the commands that are spelled alike, and keeps every flag that any of them has.
func distinct(all []*Command) []Command {
	var commands []Command
	index := map[string]int{}
	for _, c := range all {
		spelling := c.spelling()
		i, seen := index[spelling]
		if !seen {
			index[spelling] = len(commands)
			commands = append(commands, *c)
			continue
		}
		first := &commands[i]
		first.Opaque = first.Opaque || c.Opaque
		first.Dynamic = first.Dynamic || c.Dynamic
		first.Downloaded = first.Downloaded || c.Downloaded
		first.Decoded = first.Decoded || c.Decoded
		first.Reveals = first.Reveals || c.Reveals
		first.addSends(c.Sends...)
		for i, effect := range c.Effects {
			first.addEffect(effect, c.Losses[i])
		}
	}
	return commands
}

// spelling joins the words of c. Shown text is valid UTF-8, so it cannot hold the separator.
func (c *Command) spelling() string {
	return strings.Join(append([]string{c.Program}, c.Args...), "\xff")
}

// few is more facts of a kind than most calls have.
const few = 16

// facts is a bounded list without repeats.
type facts[T comparable] struct {
	list     []T
	seen     map[T]bool // those after the first few
	overflow bool
}

// add reports whether fact is new.
func (f *facts[T]) add(fact T) bool {
	switch {
	case slices.Contains(f.list[:min(len(f.list), few)], fact), f.seen[fact]:
		return false
	case len(f.list) == maxFacts:
		f.overflow = true
		return true
	case len(f.list) >= few:
		put(&f.seen, fact, true)
	}
	f.list = append(f.list, fact)
	return true
}
