package action

import (
	"cmp"
	"slices"
	"strings"
)

// A program describes a command line in a notation close to a usage message.
//
// Options are separated by white space, and the spellings of one option by
// commas. Only those that take a value or mean something to us are needed.
//
//	-f,--force             takes no value
//	-r,-R:recursive        takes no value and has a role
//	-n,--lines=            takes a value that is plain text
//	-o,--output=write      takes a value that has a role
//	--color?               takes a value only if it is attached
//
// Operands are a list of roles, of which one may be followed by "...".
//
//	text write...          as in chmod MODE FILE...
//	copy... target         as in cp SOURCE... DEST
//
// Operands that the list does not reach have the role asGuess.
type program struct {
	options  string
	operands string
	traits   trait
	scheme   string         // of a URL that has none; by default http
	run      func(*process) // does what roles cannot say; called before they apply
}

// A role says what a program does with an argument.
type role string

// Roles of values and operands.
const (
	asText        role = "text"
	asGuess       role = "guess"   // read if it looks like a path, reached if it is a URL
	asOperand     role = "operand" // the value of this option counts as an operand
	asRead        role = "read"
	asWrite       role = "write"
	asDelete      role = "delete"
	asCopy        role = "copy"        // read, and written to the target
	asMove        role = "move"        // that, and deleted
	asTarget      role = "target"      // where copies go: a file or a folder
	asFolder      role = "folder"      // where copies go: a folder
	asDir         role = "dir"         // the working directory
	asPattern     role = "pattern"     // as an operand, absent if an option gives it
	asPatternFile role = "patternfile" // a file that gives the pattern
	asFilter      role = "filter"      // a glob that picks the files to read
	asURL         role = "url"
	asRepo        role = "repo"    // a URL, host:path, a path or a mere name
	asPort        role = "port"    // the port of URLs that have none
	asUpload      role = "upload"  // text, or @file
	asSave        role = "save"    // the file that receives a download
	asVolume      role = "volume"  // a container's source:destination[:ro]
	asSetting     role = "setting" // key=value, where the key may name a command
	asKey         role = "key"     // a file that it logs in with or loads, and does not show
	asLogin       role = "login"   // a password or token that it logs in with
	asShell       role = "shell"   // shell text
	asCode        role = "code"    // code that we cannot read
)

// Roles of the first operand after which a program reads no more options.
const (
	asCommand role = "command" // a program and its arguments
	asLine    role = "line"    // words that are joined into shell text
	asRest    role = "rest"    // left to the program's run function
)

// Roles of options without a value.
const (
	asRecursive role = "recursive"
	asInPlace   role = "inplace" // operands that are read are also written
	asQuiet     role = "quiet"   // it prints nothing of what it reads
	asDecode    role = "decode"  // it decodes what it reads
	asPlain     role = "plain"   // it does not, though it has the trait
	asQuery     role = "query"   // the operands are only talked about
)

// The roles that rows may give to operands, and to options.
var (
	valueRoles = []role{
		asText, asGuess, asOperand, asRead, asWrite, asDelete, asCopy, asMove, asTarget, asFolder, asDir, asPattern,
		asPatternFile, asFilter, asURL, asRepo, asPort, asUpload, asSave, asVolume, asSetting, asShell, asCode,
		asCommand, asLine, asRest, asKey, asLogin,
	}
	optionRoles = append([]role{asRecursive, asInPlace, asQuery, asQuiet, asDecode, asPlain}, valueRoles...)
)

func (r role) endsOptions() bool { return r == asCommand || r == asLine || r == asRest }

// A trait is a yes-or-no property of a program.
type trait uint32

const (
	// How it reads options.
	abbreviates trait = 1 << iota // accepts a unique prefix of a long option
	oneDash                       // -name is one option
	lateValues                    // in -ab X Y, both letters take their values from later words
	plusOptions                   // +x is an option
	ownOptions                    // its options end at its subcommand
	assigns                       // name=value before the command sets its environment
	dashCommand                   // what follows "--" is a command

	// What it does.
	builtin    // acts on the shell that calls it
	recurses   // touches everything below its operands
	fromHere   // with no file operand, works on "."
	connects   // uses the network
	fetches    // prints what it gets from the network
	remoteFile // host:path operands are on other machines
	elsewhere  // runs its command on another machine or in a container
	login      // with no command, starts a shell
	extended   // is a shell with the syntax of Bash
	versioned  // its command may be written name@version
	launches   // its first operand may be a script or a package's program, which has rows of its own
	keepsTree  // adds no work to a working tree, except by its roles and the commands that it runs

	// What it does with secrets.
	sends         // gives its arguments, its input and the files that it reads to another machine
	echoes        // prints its arguments
	mayShowSecret // prints settings, among which there often are secrets
	selects       // prints chosen parts of what it reads
	summarises    // prints nothing of what it reads, but at most a count or a digest
	decodes       // prints what it reads in a form that nobody has seen
	namesOnly     // looks at no file's content
	usesKeys      // uses its files as the role "key" does
)

// traitNames holds the traits by the names that rows use.
var traitNames = map[string]trait{
	"abbreviates": abbreviates, "one-dash": oneDash, "late-values": lateValues, "plus-options": plusOptions,
	"own-options": ownOptions, "assigns": assigns, "dash-command": dashCommand, "builtin": builtin,
	"recurses": recurses, "from-here": fromHere, "connects": connects, "fetches": fetches,
	"remote-file": remoteFile, "elsewhere": elsewhere, "login": login, "extended": extended,
	"versioned": versioned, "launches": launches, "keeps-tree": keepsTree,
	"sends": sends, "echoes": echoes, "selects": selects, "summarises": summarises, "decodes": decodes,
	"may-show-secret": mayShowSecret, "names-only": namesOnly, "uses-keys": usesKeys,
}

// An option is one entry of program.options.
type option struct {
	name  string // the first spelling
	takes byte   // '=', '?', or 0 for no value
	role  role
}

// A usage is a program with its notation parsed.
type usage struct {
	program
	option   map[string]option
	roles    []role
	repeated int     // the index in roles of the one with "...", or -1
	children catalog // its subcommands
	anyName  bool    // it is the subcommand "*"
}

// A catalog holds usages by the program's name.
type catalog map[string]*usage

// describe adds p to what is known of the program or subcommand that words name.
func (c catalog) describe(words []string, p program) {
	for name := range strings.SplitSeq(words[0], "|") {
		if c[name] == nil {
			c[name] = program{}.parse()
		}
		u := c[name]
		if len(words) > 1 {
			u.children.describe(words[1:], p)
			continue
		}
		merged := program{
			options:  u.options + " " + p.options,
			operands: cmp.Or(p.operands, u.operands),
			traits:   u.traits | p.traits,
			scheme:   cmp.Or(p.scheme, u.scheme),
			run:      p.run,
		}
		if p.run == nil {
			merged.run = u.run
		}
		c[name] = merged.parse()
		c[name].children, c[name].anyName = u.children, name == "*"
	}
}

func (p program) parse() *usage {
	u := &usage{program: p, option: map[string]option{}, repeated: -1, children: catalog{}}
	for entry := range strings.FieldsSeq(p.options) {
		spellings := before(entry, "=?:")
		opt := option{name: before(spellings, ",")}
		if rest := entry[len(spellings):]; rest != "" {
			opt.role = role(rest[1:])
			if rest[0] != ':' {
				opt.takes = rest[0]
			}
		}
		for spelling := range strings.SplitSeq(spellings, ",") {
			u.option[spelling] = opt
		}
	}
	for i, entry := range strings.Fields(p.operands) {
		name, repeats := strings.CutSuffix(entry, "...")
		u.roles = append(u.roles, role(name))
		if repeats {
			u.repeated = i
		}
	}
	return u
}

// passToSubcommands hands u's options, and its ways of reading them, to its subcommands.
func (u *usage) passToSubcommands() {
	for _, sub := range u.children {
		sub.traits |= u.traits & (abbreviates | oneDash | connects | fetches | sends)
		for spelling, opt := range u.option {
			if _, own := sub.option[spelling]; !own && !u.is(ownOptions) {
				sub.option[spelling] = opt
			}
		}
		sub.passToSubcommands()
	}
}

func (p program) is(t trait) bool { return p.traits&t != 0 }

var unknownProgram = program{}.parse()

// find returns the usage of a program, also under a name such as python3.12
// or mkfs.ext4.
func (c catalog) find(name string) *usage {
	if u := c[name]; u != nil {
		return u
	}
	if u := c[strings.TrimRight(name, "0123456789.")]; u != nil && !u.is(builtin) {
		return u
	}
	if strings.HasPrefix(name, "mkfs.") {
		return c["mkfs"]
	}
	return unknownProgram
}

// roleAt returns the role of operand i out of n.
func (u *usage) roleAt(i, n int) role {
	if u.repeated >= 0 && i >= u.repeated {
		i = max(u.repeated, len(u.roles)-(n-i))
		if n < len(u.roles) {
			i = u.repeated
		}
	}
	if i < len(u.roles) {
		return u.roles[i]
	}
	return asGuess
}

// complete returns the long option that a prefix stands for, or else prefix.
func (u *usage) complete(prefix string) string {
	if _, exact := u.option[prefix]; exact || !u.is(abbreviates) {
		return prefix
	}
	var matches []string
	for spelling := range u.option {
		if strings.HasPrefix(spelling, prefix) {
			matches = append(matches, spelling)
		}
	}
	differs := func(spelling string) bool { return u.option[spelling] != u.option[matches[0]] }
	if len(matches) == 0 || slices.ContainsFunc(matches, differs) {
		return prefix
	}
	return slices.Min(matches)
}
