package action

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/redact/secret"
)

// What a word of a tool's name says that the tool does with the text that it is given.
var (
	storingWords = setOf(`write edit save append update upsert patch replace insert put set store
		modify overwrite upload push apply create add exec execute run configure change sync import`)
	lookingWords = setOf("read get list search find grep glob view lookup count fetch")
	talkingWords = setOf(`task agent think thinking ask question notify reply comment message
		mail email issue`)
	// An agent's notes to itself are written anew each time, and replace nothing of the user's.
	planningTools = setOf("todowrite writetodos updateplan exitplanmode taskupdate workflow")
	// These make something new, unless another word says otherwise.
	addingWords = setOf("create add")
)

// What a word of an argument's name says that it holds.
var (
	soughtWords = setOf(`old original before search find pattern regex regexp match filter where
		glob q expected`)
	// These may stand beside one of those, as in old_string.
	textWords  = setOf("string str text content value line lines source code query term for")
	patchWords = setOf("patch diff")
	queryWords = setOf("query queries sql statement statements")
	// A tool that only looks has no use for these.
	bodyWords = setOf("body data content payload")
	// An object under one of these is stored as it is, so its members' names mean nothing.
	dataWords = setOf("value values document config settings fields env")
	// These tell a person why a tool is called.
	labelNames = setOf("description explanation justification instruction instructions message")
)

// WritesStandIn reports whether call would put a stand-in for hidden text into a file or
// another store. Each use counts, unless it is known to seek the stand-in or talk about it.
func WritesStandIn(ctx context.Context, call Call) bool {
	w := writeBack{analysis: newAnalysis(ctx, ""), tool: identify(call.Tool)}
	words := toolWords(call.Tool)
	stores := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !storingWords[word] })
	onlyAdds := !slices.ContainsFunc(stores, func(word string) bool { return !addingWords[word] })
	onlyTalks := hasAny(words, talkingWords) && onlyAdds && !hasAny(words, pathWords)
	if planningTools[lettersOf(call.Tool)] || onlyTalks {
		return false
	}
	w.onlyLooks = hasAny(words, lookingWords) && len(stores) == 0
	w.hasLabels = w.capability != "" || w.kind == codeTool || hasAny(words, pathWords)
	return w.inObject(call.Args) || w.inScript(call.RawCommand)
}

func hasAny(words []string, wanted set) bool {
	return slices.ContainsFunc(words, func(word string) bool { return wanted[word] })
}

// namesSought reports whether an argument whose name is made of words says what to look for.
func namesSought(words []string) bool {
	isOther := func(word string) bool { return !soughtWords[word] && !textWords[word] }
	return hasAny(words, soughtWords) && !slices.ContainsFunc(words, isOther)
}

// A writeBack looks through one call for a stand-in that would be written.
type writeBack struct {
	*analysis
	tool
	onlyLooks bool // the tool reads or searches
	hasLabels bool // it runs code or handles files, so a description is not what it stores
}

func (w *writeBack) inObject(members map[string]any) bool {
	for name, value := range members {
		if secret.HasStandIn(name) && !w.onlyLooks {
			return true
		}
		words := splitName(name)
		switch {
		case namesSought(words):
		case w.hasLabels && labelNames[name]:
		case name == "args" && members["command"] != nil:
			if w.inArgv(slices.Concat(texts(members["command"]), texts(value))) {
				return true
			}
		case w.inValue(words, value):
			return true
		}
	}
	return false
}

// inValue looks through a value whose name is made of words.
func (w *writeBack) inValue(words []string, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		if hasAny(words, bodyWords) || !w.onlyLooks && hasAny(words, dataWords) {
			return holdsStandIn(value)
		}
		return w.inObject(value)
	case []any:
		if hasAny(words, commandWords) && !strings.HasSuffix(words[len(words)-1], "s") {
			return w.inArgv(texts(value))
		}
		return slices.ContainsFunc(value, func(element any) bool { return w.inValue(words, element) })
	case string:
		return secret.HasStandIn(value) && w.inText(words, value)
	}
	return false
}

func holdsStandIn(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if secret.HasStandIn(name) || holdsStandIn(member) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, holdsStandIn)
	case string:
		return secret.HasStandIn(value)
	}
	return false
}

var changesData = regexp.MustCompile(`(?i)\b(insert|update|upsert|merge|set|into|create|mutation)\b`)

func (w *writeBack) inText(words []string, text string) bool {
	switch {
	case isPatch(text), w.kind == patchTool, hasAny(words, patchWords):
		return patchAdds(text)
	case hasAny(words, commandWords), w.kind == stdinTool:
		return w.inScript(text)
	case w.onlyLooks:
		return hasAny(words, bodyWords)
	case hasAny(words, queryWords):
		return changesData.MatchString(text) && codeWrites(text)
	case w.kind == codeTool:
		return codeWrites(text)
	}
	return true
}

var (
	// searchBlock is the first half of an edit that is written as SEARCH and REPLACE.
	searchBlock = regexp.MustCompile(`(?ms)^[<-]{3,} SEARCH\b.*?^={3,}`)
	hunkHeader  = regexp.MustCompile(`(?m)^(@@|\*\*\* (Update|Add) File)`)
)

// patchAdds reports whether a patch has a stand-in outside what it removes or takes as context.
func patchAdds(patch string) bool {
	if replacements := searchBlock.ReplaceAllString(patch, ""); replacements != patch {
		return secret.HasStandIn(replacements)
	}
	isDiff := hunkHeader.MatchString(patch)
	for line := range strings.Lines(patch) {
		if secret.HasStandIn(line) && (!isDiff || !strings.ContainsRune(" -@", rune(line[0]))) {
			return true
		}
	}
	return false
}

// These match around a stand-in that a program or a query only compares or replaces.
var (
	soughtAfter = regexp.MustCompile(`(?i)(` +
		`(\.replace|replaceall|sub|split|includes|contains|find|findall|count|index|indexof|search` +
		`|match|test|startswith|compile)\(\s*` + // a function that takes what it seeks first
		`|[^.]\b(replace|index|instr)\([\w.$]+,\s*` + // or second
		`|[=!]=\s*|\b(like|ilike)\s+|\b(where|and|or)\s+[\w.]+\s*(=|<>)\s*` + // a comparison
		`|(-replace|-match|-notmatch|-pattern|-simplematch|-eq|-ne|select-string)\s+` + // PowerShell
		`)[rb]?["'/][^"'\n]*$|\\$`) // only a regular expression escapes the bracket
	soughtBefore = regexp.MustCompile(`^[^"'\n]*["']\s+(not\s+)?in\s`)
)

// Bounds on the reading of code.
const (
	maxStandIns  = 256 // more than any search needs
	standInReach = 128 // bytes on each side
)

// codeWrites reports whether code in any language has a stand-in that it does not merely seek.
func codeWrites(code string) bool {
	pieces := strings.SplitN(code, secret.StandIn, maxStandIns)
	for i := 1; i < len(pieces); i++ {
		before, after := pieces[i-1], pieces[i]
		before, after = before[max(0, len(before)-standInReach):], after[:min(len(after), standInReach)]
		if !soughtAfter.MatchString(before) && !soughtBefore.MatchString(after) {
			return true
		}
	}
	return slices.ContainsFunc(pieces, secret.HasStandIn)
}
