package action

// What Guardian knows of single programs is a table. A row says which use of a program has an
// effect that a rule may stop (programs/*.yaml, one file for each family), or how the program reads
// its arguments (mostly programs/usage/*.yaml), or both. Users' policies add rows under `programs:`.
//
//	- program: kubectl, oc           names in lower case; an entry may go on with subcommand words
//	  subcommand: delete             words after the program; a list gives alternatives
//	  unless-flags: --dry-run
//	  effect: destroys-infrastructure
//	  loss: This deletes resources from a cluster.
//	  stop: kubectl -n shop delete deployment web      one line, or a list
//	  pass: kubectl delete pod web --dry-run=client
//
// A pattern is a glob that ignores case, in which * is any text and a|b is either. One that starts
// with ^ is a regular expression. Each subcommand word is a pattern, and ** is any number of words.
// Options may stand anywhere among those words. A word after an option that no row describes may
// be that option's value, so both readings are tried.
//
// A row has its effect if every "if-" key holds, and no "unless-" key does. Each of these
// conditions can follow either prefix:
//
//	flags      Groups apart by spaces, each with every spelling: -f,--force -X,--method=delete|put
//	           "if-" needs all the groups, and "unless-" any. After = comes a pattern for the value.
//	           Bundles, abbreviations, --no-NAME and --NAME=false are understood, and the last wins.
//	operand    Patterns. An operand after the subcommand matches one.
//	count      How many such operands there are: 0, 2 or 3+.
//	arguments  Patterns. All the arguments, joined by spaces, match one.
//	input      Patterns. The standard input matches one.
//	env        NAME=PATTERN, or a list. The line gives the variable such a value.
//	after      Patterns. An earlier command of the line matches one, as "program operands flags".
//	check      The name of a function in [checks], for what a table cannot say.
//
// Asking for help never has an effect, nor has a use with an option of the role "query".
// [Effects] lists the effects. The loss is one sentence, which starts the reason of the stop.
// Each `stop` example must match the row and be stopped, and each `pass` example must pass. In a
// row of shell-setup it is `pass` that must match.
//
// These keys say how the program, or the subcommand, reads its arguments. They need no effect, and
// rows for one name add up. With them, a subcommand word may have alternatives but no glob.
//
//	options    -f,--force -n,--lines= -o,--output=write; see [program] and [role]
//	operands   text write...
//	traits     a list of the names in [traitNames]; -name as one option needs one-dash
//	scheme     of a URL that has none
//	run        the name of a function in [runs], for what roles cannot say
//	kinds      groups that rules know a whole program by; see programs/kinds.yaml

import (
	"embed"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/guardian/guardian/internal/text/yamlfile"
)

//go:embed programs
var programFiles embed.FS

// BuiltinRows returns the rows that come with Guardian. They are parsed on first use, so that a
// process that never analyses a call does not pay for it.
var BuiltinRows = sync.OnceValue(func() (rows []*Row) {
	usages, _ := fs.Glob(programFiles, "programs/usage/*.yaml") // the patterns are valid
	effects, _ := fs.Glob(programFiles, "programs/*.yaml")
	var errs []error
	for _, name := range slices.Concat(usages, effects) {
		data, err := programFiles.ReadFile(name)
		file := yamlfile.Parse(name, data)
		rows = append(rows, ParseRows(file.Root)...)
		errs = append(errs, err, file.Err())
	}
	if err := errors.Join(errs...); err != nil {
		panic(err) // no test passes with such a table
	}
	return rows
})

var builtinTable = sync.OnceValue(func() *Table { return NewTable(nil) })

// A Table is rows, ready for look-up. It never changes.
type Table struct {
	usages  catalog
	kinds   map[string][]string // by the program's name
	byName  map[string][]use    // by the program's name
	globbed []use               // those whose program is a glob
}

// A use is a row with an effect, under one of the row's names.
type use struct {
	*Row
	program    pattern
	subcommand []pattern
}

// NewTable returns the built-in table with more rows.
func NewTable(more []*Row) *Table {
	t := &Table{usages: catalog{}, kinds: map[string][]string{}, byName: map[string][]use{}}
	for _, row := range slices.Concat(BuiltinRows(), more) {
		for _, words := range row.names {
			t.kinds[words[0]] = append(t.kinds[words[0]], row.kinds...)
			if row.usage != nil {
				t.usages.describe(words, *row.usage)
			}
			if row.Effect != "" {
				t.add(row, words)
			}
		}
	}
	for _, u := range t.usages {
		u.passToSubcommands()
	}
	return t
}

func (t *Table) add(row *Row, words []string) {
	u := use{Row: row, program: globPattern(words[0])}
	for _, word := range words[1:] {
		p, _ := newPattern(word) // ParseRows has checked it
		u.subcommand = append(u.subcommand, p)
	}
	if hasGlob(words[0]) {
		t.globbed = append(t.globbed, u)
		return
	}
	for _, name := range u.program.globs {
		t.byName[name] = append(t.byName[name], u)
	}
}

// uses returns the uses of a program, also under a name such as pip3.12.
func (t *Table) uses(name string) []use {
	uses := t.byName[name]
	if plain := strings.TrimRight(name, "0123456789."); plain != name {
		uses = slices.Concat(uses, t.byName[plain])
	}
	for _, u := range t.globbed {
		if u.program.match(name) {
			uses = append(slices.Clip(uses), u)
		}
	}
	return uses
}
