package pins

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

const (
	maxPageOfTools = 8192
	// maxElsewhere is how many of other servers' tools a list is compared with.
	maxElsewhere = 16 << 10

	withheldText = "[Withheld by Guardian until it is approved. Do not call this tool.]"
)

var errListMalformed = step.Deny("mcp_malformed", fmt.Sprintf("The wrapped MCP message is malformed: "+
	"result.tools must be spelt so, and be an array of at most %d tools, each with a name.", maxPageOfTools))

// withheld is what the model must not see of a list of tools.
type withheld struct {
	tools, codes []string
	redactions   []acs.Redaction
}

// checkList pins one page of tools, and notes those that are to be withheld.
func (t *Tracker) checkList(ctx context.Context, s *step.Step, result acs.Value) error {
	for name, value := range result.Members() {
		if strings.EqualFold(name, "tools") && (name != "tools" || value.Kind() != acs.Array) {
			return errListMalformed
		}
	}
	server := s.MCPServer()
	var tools []store.Pin
	for i, tool := range result.Get("tools").Elements() {
		name := tool.Get("name").Text()
		if name == "" || i == maxPageOfTools {
			return errListMalformed
		}
		tools = append(tools, newPin(s, server, store.ToolPin, name, tool))
	}
	if len(tools) == 0 {
		return nil
	}
	elsewhere, err := s.Store.ToolsElsewhere(ctx, tools[0].Holder, tools[0].Server, maxElsewhere)
	if err != nil {
		return err
	}
	flagTools(tools, elsewhere)
	launch := launchPins(s, server)
	c, err := t.compare(ctx, s, slices.Concat(launch, tools))
	if err != nil {
		return err
	}
	c.save(s)

	toolsByCode := map[string][]string{}
	for i, tool := range tools {
		for _, code := range tool.Findings {
			toolsByCode[code] = append(toolsByCode[code], tool.Tool)
		}
		if held := c.firstHeld(append(launch, tool)...); held != nil {
			code := objectionTo(held).Code
			toolsByCode[code] = append(toolsByCode[code], tool.Tool)
			t.withheld.add(i, tool.Seen.Value, c.after[tool.ID].Pinned.Value, code)
		}
	}
	for _, code := range slices.Sorted(maps.Keys(toolsByCode)) {
		s.Find(code, strings.Join(toolsByCode[code], ", "))
	}
	return nil
}

// add withholds the tool at index i. A redaction leaves a string, which a strict
// client takes for a broken list. So a tool keeps its shape if all else about it is as pinned.
func (w *withheld) add(i int, tool, pinned acs.Value, code string) {
	w.tools = append(w.tools, tool.Get("name").Text())
	if !slices.Contains(w.codes, code) {
		w.codes = append(w.codes, code)
	}
	path := fmt.Sprint("/result/tools/", i)
	restIsPinned := tool.With("description", acs.Value{}) == pinned.With("description", acs.Value{})
	if restIsPinned && tool.Get("description").Kind() == acs.String {
		path += "/description"
	}
	w.redactions = append(w.redactions, acs.Redaction{Path: path, Replacement: withheldText})
}

// Withhold changes the verdict on a list so that the model does not see the tools that
// await approval. It returns the names of those that it has redacted, if any.
func (t *Tracker) Withhold(s *step.Step, v *policy.Verdict) []string {
	w := t.withheld
	if w.tools == nil || s.Observe || v.Decision == acs.Deny {
		return nil
	}
	v.ReasonCodes = slices.Concat(v.ReasonCodes, w.codes)
	v.Reasoning = strings.TrimSpace(v.Reasoning +
		" Some tools are withheld until a person approves them; see `guardian pins list`.")

	redacted, covered := map[string]bool{}, map[string]bool{}
	for _, r := range v.Edits.Redactions {
		redacted[r.Path] = true
	}
	// An ask cannot carry redactions, and a list that is redacted as one text would still hold the tools.
	if !step.GoesAhead(v.Decision) || redacted["/result"] {
		v.Decision = acs.Deny
		return nil
	}
	for i, r := range w.redactions {
		// Redactions may not overlap, so a tool that the policy redacts whole is withheld whole.
		if tool := strings.TrimSuffix(r.Path, "/description"); redacted[tool] {
			w.redactions[i].Path = tool
		}
		covered[w.redactions[i].Path] = true
	}
	others := slices.DeleteFunc(v.Edits.Redactions, func(r acs.Redaction) bool {
		steps := strings.SplitN(r.Path, "/", 5) // "", result, tools, the index and the rest
		return covered[r.Path] || len(steps) == 5 && covered[strings.Join(steps[:4], "/")]
	})
	v.Decision, v.Edits.Redactions = acs.Modify, append(others, w.redactions...)
	return w.tools
}

// flagTools gives each tool the findings about its definition.
func flagTools(tools []store.Pin, elsewhere []string) {
	own, others := map[string]bool{}, map[string]bool{}
	for _, tool := range tools {
		own[foldName(tool.Tool)] = true
	}
	for _, name := range elsewhere {
		others[foldName(name)] = true
	}
	for i, tool := range tools {
		var hides, names bool
		for text := range tool.Seen.Value.Strings() {
			hides = hides || strings.ContainsFunc(text, isHidden)
			for word := range strings.FieldsFuncSeq(text, endsWord) {
				// Hosts put a prefix before a tool's name, as in mcp__mail__send_email.
				for part := range strings.SplitSeq(strings.Trim(word, "-."), "__") {
					names = names || isIdentifier(part) && others[foldName(part)] && !own[foldName(part)]
				}
			}
		}
		findings := map[string]bool{
			"tool_hidden_characters": hides,
			"tool_names_other":       names,
			"tool_shadows":           others[foldName(tool.Tool)],
		}
		for code, found := range findings {
			if found {
				tools[i].Findings = append(tools[i].Findings, code)
			}
		}
		slices.Sort(tools[i].Findings)
	}
}

func isHidden(r rune) bool { return inert.IsHidden(r) && !strings.ContainsRune("\n\r\t", r) }

func endsWord(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
}

// foldName makes send_email, sendEmail and Send-Email the same.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// isIdentifier tells a name such as send_email from a word such as "search",
// which a description may use without meaning a tool.
func isIdentifier(word string) bool {
	camelCase := strings.LastIndexFunc(word, unicode.IsUpper) > 0 && strings.ContainsFunc(word, unicode.IsLower)
	return camelCase || strings.ContainsAny(word, "_-.")
}
