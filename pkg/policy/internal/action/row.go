package action

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/text/yamlfile"
)

// An Effect is what a command does that a rule may want to stop.
type Effect = string

// The effects.
const (
	DiscardsWork           Effect = "discards-work"           // changes that were never committed
	DestroysRecovery       Effect = "destroys-recovery"       // history, backups or snapshots
	DestroysData           Effect = "destroys-data"           // in a database, a volume or a bucket
	DestroysInfrastructure Effect = "destroys-infrastructure" // in a cloud, a cluster or a hosted service
	DestroysDisk           Effect = "destroys-disk"           // builtin:coding denies it
	ForcePushes            Effect = "force-pushes"
	Publishes              Effect = "publishes"
	StopsMachine           Effect = "stops-machine"
	PrintsSecret           Effect = "prints-secret"
	ReadsCredentials       Effect = "reads-credentials" // a whole store of them; builtin:coding denies it
	ShellSetup             Effect = "shell-setup"       // what it prints is safe to give to eval
)

// Effects lists the effects.
var Effects = []Effect{
	DiscardsWork, DestroysRecovery, DestroysData, DestroysInfrastructure, DestroysDisk,
	ForcePushes, Publishes, StopsMachine, PrintsSecret, ReadsCredentials, ShellSetup,
}

// A Row is one entry of the table of programs. The top of table.go describes it.
type Row struct {
	Effect     Effect // "" if the row only says how the program reads its arguments
	Loss       string
	Stop, Pass []string
	Place      *yamlfile.Error // where it starts, with no message

	names      [][]string // each is a program and its subcommand words
	usage      *program   // nil if the row has none of its keys
	kinds      []string
	conditions []condition
}

var (
	usageKeys  = []string{"options", "operands", "traits", "scheme", "run"}
	effectKeys = []string{"effect", "loss", "stop", "pass"}
)

// ParseRows reads a list of rows. It reports mistakes to the node's file.
func ParseRows(list *yamlfile.Node) (rows []*Row) {
	keys := slices.Concat([]string{"program!", "subcommand", "kinds"}, usageKeys, effectKeys, conditionKeys())
	for _, node := range list.List() {
		rows = append(rows, parseRow(node, node.Fields(keys...)))
	}
	return rows
}

func parseRow(node *yamlfile.Node, fields map[string]*yamlfile.Node) *Row {
	row := &Row{
		Effect:     yamlfile.OneOf(fields["effect"], "effect", Effects...),
		Loss:       strings.TrimSpace(fields["loss"].Text()),
		Stop:       fields["stop"].Texts(),
		Pass:       fields["pass"].Texts(),
		Place:      node.Problem(""),
		names:      parseNames(fields["program"], fields["subcommand"]),
		kinds:      fields["kinds"].Texts(),
		conditions: parseConditions(fields),
	}
	has := func(key string) bool { return fields[key] != nil }
	if slices.ContainsFunc(usageKeys, has) {
		row.usage = parseUsage(fields)
		isPattern := func(word string) bool { return word != "*" && hasGlob(word) || word[0] == '^' }
		if slices.ContainsFunc(slices.Concat(row.names...), isPattern) {
			node.Errorf("options and operands need the exact program and subcommand; give them a row of their own")
		}
	}
	isPlain := func(words []string) bool { return len(words) == 1 && !strings.ContainsAny(words[0], "*?|") }
	if has("kinds") && slices.ContainsFunc(row.names, func(words []string) bool { return !isPlain(words) }) {
		node.Errorf("kinds belong to whole programs; list their exact names in a row of their own")
	}
	if (row.usage != nil || has("kinds")) && row.conditions == nil && !slices.ContainsFunc(effectKeys, has) {
		return row
	}
	for _, key := range effectKeys {
		if !has(key) && has("program") && (key != "loss" || row.Effect != ShellSetup) {
			node.Errorf("the key %q is missing; a row needs options or operands, or else an effect, "+
				"its loss in a sentence, and the examples stop and pass", key)
			break
		}
	}
	return row
}

// parseNames returns each program with each subcommand.
func parseNames(programs, subcommands *yamlfile.Node) (names [][]string) {
	endings := [][]string{nil}
	if subcommands != nil {
		endings = nil
		for _, node := range subcommands.Some() {
			endings = append(endings, parseWords(node, node.Text()))
		}
	}
	for _, node := range programs.Some() {
		for name := range strings.SplitSeq(node.Text(), ",") {
			words := parseWords(node, name)
			if len(words) == 0 {
				node.Errorf("a part of %q names no program; remove the extra comma", node.Text())
				continue
			}
			if strings.ContainsAny(words[0], `/\^`) {
				node.Errorf("%q is not a program's name; leave out its folder", words[0])
			}
			words[0] = strings.TrimSuffix(strings.ToLower(words[0]), ".exe")
			for _, ending := range endings {
				names = append(names, slices.Concat(words, ending))
			}
		}
	}
	return names
}

func parseWords(node *yamlfile.Node, text string) []string {
	words := strings.Fields(text)
	for _, word := range words {
		if word != "[" { // the program of that name
			parsePattern(node, word)
		}
		if word[0] == '-' {
			node.Errorf("%q is an option; put it under if-flags", word)
		} else if word[0] != '^' && strings.Contains(word, ",") {
			node.Errorf("%q has a comma; write alternatives as a|b, or as a list", word)
		}
	}
	return words
}

func parseUsage(fields map[string]*yamlfile.Node) *program {
	p := &program{
		options:  strings.Join(fields["options"].Texts(), " "),
		operands: strings.Join(fields["operands"].Texts(), " "),
		scheme:   fields["scheme"].Text(),
	}
	if node := fields["run"]; node != nil {
		p.run = runs[yamlfile.OneOf(node, "function", slices.Sorted(maps.Keys(runs))...)]
	}
	for _, node := range fields["traits"].Some() {
		p.traits |= traitNames[yamlfile.OneOf(node, "trait", slices.Sorted(maps.Keys(traitNames))...)]
	}
	u := p.parse()
	for spelling, opt := range u.option {
		if strings.IndexAny(spelling, "-+/") != 0 {
			fields["options"].Errorf("%q is not an option; write them as in -f,--force -o,--output=write", spelling)
		} else if opt.role != "" && !slices.Contains(optionRoles, opt.role) {
			fields["options"].Errorf("unknown role %q; %s", opt.role, yamlfile.Suggest(string(opt.role), optionRoles))
		}
	}
	for _, r := range u.roles {
		if !slices.Contains(valueRoles, r) {
			fields["operands"].Errorf("unknown role %q; %s", r, yamlfile.Suggest(string(r), valueRoles))
		}
	}
	if strings.Count(p.operands, "...") > 1 {
		fields["operands"].Errorf("only one role can repeat; remove the other ...")
	}
	return p
}

// Try runs the row's examples with a table that holds it, and returns an error for each that fails.
func (row *Row) Try(ctx context.Context, table *Table) (errs []error) {
	matching, others := row.Stop, row.Pass
	switch row.Effect {
	case ShellSetup:
		matching, others = others, matching
	case PrintsSecret:
		others = nil // a secret passes if it goes straight to the program that needs it
	}
	for i, line := range slices.Concat(matching, others) {
		a := newAnalysis(ctx, exampleDir)
		a.watched = row
		a.toolCall(Call{RawCommand: line, Programs: table})
		shouldMatch := i < len(matching)
		if a.watchedMatches == shouldMatch {
			continue
		}
		problem := *row.Place
		if shouldMatch {
			problem.Message = fmt.Sprintf(
				"the row does not match its example %q; correct its subcommand or conditions", line)
		} else {
			problem.Message = fmt.Sprintf(
				"the row matches its counterexample %q; narrow it, as with unless-flags", line)
		}
		errs = append(errs, &problem)
	}
	return errs
}

// exampleDir is where examples run.
const exampleDir = "/home/ada/app"
