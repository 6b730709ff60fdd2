// Package action works out what a tool call would do: the commands it would
// run, the paths it would touch and the hosts it would reach.
//
// It only reads text. It runs nothing, opens no file and knows nothing of the
// agent's machine beyond what the call says. So it does not see symbolic
// links, the environment, or what a script or a makefile on disk would do.
//
// A shell line is interpreted abstractly: every branch is taken, and each
// variable and the working directory hold what they could hold at that point.
// What a program does with its arguments comes from a table (see [program]).
// Doubt is always reported, as an opaque command, a dynamic argument, an
// unresolved path or an empty host, and so is running into a bound.
package action

import (
	"context"

	"github.com/guardian/guardian/pkg/acs"
)

// A Call is a tool call as an agent sent it.
type Call struct {
	Tool       string
	Args       map[string]any // decoded JSON, without the ACS value wrappers
	RawCommand string         // the payload's raw_command, if any
	Dir        string         // the agent's working directory; "" if unknown
	Roots      []string       // the folders of its workspace; nil stands for Dir
	Described  []Description  // what the policy says about this tool
	Programs   *Table         // nil for the built-in table
	Git        acs.Git        // what the host has seen of the repository in Dir

	splitter *splitter // set by [Split]
}

// A Description tells which arguments of a tool hold what. It adds to what
// Analyze finds by itself and never hides any of it.
type Description struct {
	Capability string
	Commands   []string          // arguments that hold a shell line or an argument vector
	Paths      map[string]Access // arguments that hold a path or a list of paths
	URLs       []string          // arguments that hold a URL or a list of URLs
}

// An Action is what a call would do.
type Action struct {
	Capability   string   // what the tool is for, such as "process.execute"; "" if unknown
	Capabilities []string // that, and every capability that the arguments show; sorted
	Commands     []Command
	Paths        []Path
	URLs         []URL
	// Truncated says that the analysis ran into a bound, so facts may be missing.
	// There is then an opaque command too.
	Truncated bool
}

// A Command is one program that would run.
type Command struct {
	Program    string   `cel:"program"`    // the base name in lower case, without ".exe"; "" if it cannot be known
	Args       []string `cel:"args"`       // after quote removal
	Flags      []string `cel:"flags"`      // the options in Args, one by one: -rf is -r and -f, --out=x is --out
	Operands   []string `cel:"operands"`   // Args without the options and their values
	Opaque     bool     `cel:"opaque"`     // what it runs cannot be known
	Dynamic    bool     `cel:"dynamic"`    // the value of an argument cannot be known
	Downloaded bool     `cel:"downloaded"` // it runs code that this call fetches from the network
	Decoded    bool     `cel:"decoded"`    // it runs code that this call decodes or unpacks
	Reveals    bool     `cel:"reveals"`    // the agent gets from it what a prints-secret row printed
	Sends      []string `cel:"sends"`      // the secrets that it sends away: "environment", "file", "token"

	Kinds   []string `cel:"kinds"`   // the groups that the table of programs puts it in
	Effects []Effect `cel:"effects"` // by the table of programs
	Losses  []string `cel:"losses"`  // for each effect, a sentence that names what would be lost
}

// Access is what a call does to a path.
type Access = string

// The kinds of access.
const (
	Read   Access = "read"
	Write  Access = "write"
	Delete Access = "delete"
)

// A Use says why a call touches a path without showing or copying what is in it.
type Use = string

// The uses.
const (
	UseKey  Use = "key"  // a program logs in with it, or loads it as its settings
	UseName Use = "name" // only its name, size or mode matters
)

// A Path is a file or folder that would be touched.
type Path struct {
	// Path is clean, and absolute where that can be known. It starts with "/"
	// (or a drive letter) only if it is resolved. Otherwise it starts with "~"
	// in a home folder, with "?" if a part of it is unknown or it lies on
	// another machine, or is relative to an unknown Call.Dir. It may be a glob.
	Path      string `cel:"path"`
	Access    Access `cel:"access"`
	Resolved  bool   `cel:"resolved"`
	Recursive bool   `cel:"recursive"` // so is everything below it
	Workspace bool   `cel:"workspace"` // it is known to lie in one of the workspace's roots
	Use       Use    `cel:"use"`       // "" if its content may be shown, copied or changed
}

// A URL is a network destination.
type URL struct {
	Scheme string `cel:"scheme"`
	Host   string `cel:"host"` // lower case, no final dot; "" if it cannot be known
	Port   int64  `cel:"port"` // the scheme's default if none is given
	Path   string `cel:"path"`
}

// Analyze reports what call would do. Each fact is listed once, in the order
// in which it was found. Analyze fails only if ctx ends first.
func Analyze(ctx context.Context, call Call) (Action, error) {
	a := newAnalysis(ctx, call.Dir)
	capability := a.toolCall(call)
	if err := ctx.Err(); err != nil {
		return Action{}, err
	}
	return a.action(capability), nil
}

// LocateURL returns what [Analyze] finds in an argument that holds a URL.
func LocateURL(text string) ([]URL, []Path) { return locate(text, (*reader).url) }

// LocatePath does the same for a path.
func LocatePath(text string) ([]URL, []Path) { return locate(text, (*reader).path) }

func locate(text string, read func(*reader, string, Access)) ([]URL, []Path) {
	a := newAnalysis(context.Background(), "")
	read(a.reader(), sanitise(text), Read)
	return a.urls.list, a.paths.list
}
