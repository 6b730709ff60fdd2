package action

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/guardian/guardian/internal/redact/secret"
)

// What programs do with a stand-in among their arguments or in their input.
var (
	searchingPrograms = setOf(`grep egrep fgrep zgrep ggrep rg ag ack test
		findstr select-string sls where-object`)
	printingPrograms = setOf(`echo printf cat head tail wc sort uniq cut tr nl less diff cmp ls cd true :
		get-content get-childitem write-output write-host`)
	shellPrograms    = setOf("sh bash zsh dash ksh eval ssh pwsh powershell")
	wrappingPrograms = setOf("sudo doas env xargs find timeout nice nohup command exec docker kubectl uv")
	patchingPrograms = setOf("apply_patch applypatch patch")
	codePrograms     = setOf("python python3 node deno bun ruby perl php awk gawk jq yq psql mysql sqlite3")

	// talkingCommand matches the commands that search history or write a new message about the work.
	talkingCommand = regexp.MustCompile(`^(git( -[cC] \S+| --\S+)* (commit|tag|stash|log|grep|show|diff)` +
		`|gh (search|(pr|issue) (create|comment|review|list))) `)
)

// A standInFlow follows the stand-ins in one shell script.
type standInFlow struct {
	*writeBack
	written  bool // one is given to a program that may store it
	inFlight bool // one is in a variable, a pipe or a redirection
	stores   bool // something in the script may store one that is in flight
}

func (w *writeBack) inScript(text string) bool {
	s := standInFlow{writeBack: w}
	if secret.HasStandIn(text) {
		s.read(text, false)
	}
	return s.written || s.inFlight && s.stores
}

func (w *writeBack) inArgv(argv []string) bool {
	s := standInFlow{writeBack: w}
	s.command(argv, "", false)
	return s.written || s.inFlight && s.stores
}

// read follows shell text. If captured is set, its output goes elsewhere than to the agent.
func (s *standInFlow) read(text string, captured bool) {
	if isPatch(text) {
		s.written = s.written || patchAdds(text)
		return
	}
	statements := (&shell{analysis: s.analysis}).parse(text)
	if s.incomplete { // it is too long, or in the syntax of another shell
		s.written, s.stores = s.written || codeWrites(text), true
		return
	}
	for _, statement := range statements {
		s.statement(statement, captured)
	}
}

func (s *standInFlow) statement(statement *syntax.Stmt, captured bool) {
	var inputs []string
	for _, r := range statement.Redirs {
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			inputs = append(inputs, literalText(r.Hdoc))
		case syntax.WordHdoc:
			inputs = append(inputs, literalText(r.Word))
		case syntax.RdrIn, syntax.DplIn, syntax.DplOut:
		default:
			if literalText(r.Word) != "/dev/null" {
				captured, s.stores = true, true
			}
		}
	}

	input := strings.Join(inputs, "\n")
	call, isCall := statement.Cmd.(*syntax.CallExpr)
	if isCall {
		argv := make([]string, len(call.Args))
		for i, word := range call.Args {
			argv[i] = literalText(word)
		}
		if talkingCommand.MatchString(strings.Join(argv, " ") + " ") {
			return
		}
		s.command(argv, input, captured)
	} else {
		s.noteInFlight(input)
	}
	s.descend(statement, captured)
}

// descend follows the statements and assignments inside parent.
func (s *standInFlow) descend(parent syntax.Node, captured bool) {
	syntax.Walk(parent, func(node syntax.Node) bool {
		if node == parent {
			return true
		}
		switch node := node.(type) {
		case *syntax.Stmt:
			s.statement(node, captured)
			return false
		case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.FuncDecl:
			s.descend(node, true)
			return false
		case *syntax.BinaryCmd:
			s.statement(node.X, captured || isPipe(node.Op))
			s.statement(node.Y, captured)
			return false
		case *syntax.Assign:
			s.noteInFlight(literalText(node.Value))
		case *syntax.ArrayElem:
			s.noteInFlight(literalText(node.Value))
		case *syntax.WordIter:
			for _, item := range node.Items {
				s.noteInFlight(literalText(item))
			}
		}
		return true
	})
}

func (s *standInFlow) noteInFlight(text string) { s.inFlight = s.inFlight || secret.HasStandIn(text) }

// literalText returns a word without its quotes, and without what it substitutes.
func literalText(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	var text strings.Builder
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Lit:
			text.WriteString(strings.ReplaceAll(node.Value, `\"`, `"`))
		case *syntax.SglQuoted:
			text.WriteString(node.Value)
		case *syntax.CmdSubst, *syntax.ProcSubst:
			return false
		}
		return true
	})
	return text.String()
}

// command follows one program, which reads input from a here-document.
func (s *standInFlow) command(argv []string, input string, captured bool) {
	if len(argv) == 0 || talkingCommand.MatchString(strings.Join(argv, " ")+" ") {
		return
	}
	if !s.enter(cost(argv)) {
		s.written = true
		return
	}
	defer s.leave()

	name, args := programName(argv[0]), argv[1:]
	given := append(slices.Clone(argv), input) // in PowerShell, a string may come first
	wrapped := slices.IndexFunc(args, isFollowed)
	switch {
	case searchingPrograms[name], argv[0] == "[":
		s.inFlight = s.inFlight || captured && secret.HasStandIn(input)
	case printingPrograms[name]:
		s.inFlight = s.inFlight || captured && slices.ContainsFunc(given, secret.HasStandIn)
	case name == "sed", name == "gsed":
		inPlace := slices.ContainsFunc(args, inPlaceOption.MatchString)
		s.stores = s.stores || inPlace
		s.inFlight = s.inFlight || (captured || inPlace) &&
			(slices.ContainsFunc(args, sedAdds) || secret.HasStandIn(input))
	case wrappingPrograms[name] && wrapped >= 0:
		s.noteInFlight(strings.Join(args[:wrapped], " "))
		s.command(args[wrapped:], input, captured)
	case shellPrograms[name]:
		s.stores = true
		if len(args) > 1 { // the script is an argument, and the input is its data
			s.noteInFlight(input)
		}
		for _, text := range given {
			if secret.HasStandIn(text) {
				s.read(text, captured)
			}
		}
	default:
		s.stores = true
		s.written = s.written || slices.ContainsFunc(given, func(text string) bool {
			return secret.HasStandIn(text) && programWrites(name, args, text)
		})
	}
}

// isFollowed reports whether a wrapper's argument names a program whose use of text is known.
func isFollowed(word string) bool {
	return word == "sed" || word == "git" || word == "echo" || searchingPrograms[word] && word != "test" ||
		shellPrograms[word] || patchingPrograms[word] || codePrograms[word]
}

// programWrites reports whether a program may store the stand-in in text, which it is given.
func programWrites(name string, args []string, text string) bool {
	switch {
	case patchingPrograms[name], name == "git" && slices.Contains(args, "apply"):
		return patchAdds(text)
	case name == "perl" && perlSubstitution.MatchString(text):
		return sedAdds(text)
	case codePrograms[name]:
		return codeWrites(text)
	}
	return true
}

var (
	inPlaceOption    = regexp.MustCompile(`^(-[a-zA-Z]*[iI]|--in-place)`)
	perlSubstitution = regexp.MustCompile(`^\s*s[^\w\s{(]`)
)

// sedAdds reports whether a sed script has a stand-in outside its addresses and patterns.
func sedAdds(script string) bool {
	script = strings.TrimPrefix(strings.TrimPrefix(script, "--expression="), "-e")
	for len(script) > 1 {
		command, rest := script[0], script[1:]
		switch command {
		case '/':
			_, rest = delimited(script)
		case '\\':
			_, rest = delimited(rest)
		case 's':
			pattern, _ := delimited(rest)
			replacement, flags := delimited(rest[min(len(pattern)+1, len(rest)):])
			if secret.HasStandIn(replacement) {
				return true
			}
			rest = strings.TrimLeft(flags, "gpiImM")
		case 'a', 'i', 'c', '[':
			return secret.HasStandIn(script)
		}
		script = rest
	}
	return false
}

// delimited returns what stands between the first byte of text and the next one like it
// that is not escaped, and what follows that.
func delimited(text string) (inside, rest string) {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case text[0]:
			return text[1:i], text[i+1:]
		case '\\':
			i++
		}
	}
	return text, ""
}
