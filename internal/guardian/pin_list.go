package guardian

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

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

var listMalformed = objection{"mcp_malformed", fmt.Sprintf(
	"The wrapped MCP message is malformed: result.tools must be spelt so, and be an array of at most %d tools, each with a name.", maxPageOfTools)}

// withheld is what the model must not see of a list of tools.
type withheld struct {
	tools, codes []string
	redactions   []acs.Redaction
}

// checkList pins one page of tools, and notes those that are to be withheld.
func (j *judgement) checkList(ctx context.Context, result acs.Value) (*objection, error) {
	for name, value := range result.Members() {
		if strings.EqualFold(name, "tools") && (name != "tools" || value.Kind() != acs.Array) {
			return &listMalformed, nil
		}
	}
	server := j.mcpServer()
	var tools []store.Pin
	for i, tool := range result.Get("tools").Elements() {
		name := tool.Get("name").Text()
		if name == "" || i == maxPageOfTools {
			return &listMalformed, nil
		}
		tools = append(tools, j.pin(server, store.ToolPin, name, tool))
	}
	if len(tools) == 0 {
		return nil, nil
	}
	elsewhere, err := j.g.config.Store.ToolsElsewhere(ctx, tools[0].Holder, tools[0].Server, maxElsewhere)
	if err != nil {
		return nil, err
	}
	flagTools(tools, elsewhere)
	launch := j.launch(server)
	pins, err := j.sight(ctx, slices.Concat(launch, tools))
	if err != nil {
		return nil, err
	}

	found := map[string][]string{}
	for i, tool := range tools {
		for _, code := range tool.Findings {
			found[code] = append(found[code], tool.Tool)
		}
		if held := firstHeld(pins, append(launch, tool)...); held != nil {
			code := heldBy(held).code
			found[code] = append(found[code], tool.Tool)
			j.withheld.add(i, tool.Seen.Value, pins[tool.ID].Pinned.Value, code)
		}
	}
	j.findEach(found)
	return nil, nil
}

// add withholds the tool at index i. A redaction leaves a string, which a strict
// client takes for a broken list. So a tool keeps its shape if all else about it is as pinned.
func (w *withheld) add(i int, tool, pinned acs.Value, code string) {
	w.tools = append(w.tools, tool.Get("name").Text())
	if !slices.Contains(w.codes, code) {
		w.codes = append(w.codes, code)
	}
	path := fmt.Sprint("/result/tools/", i)
	if none := (acs.Value{}); tool.Get("description").Kind() == acs.String && tool.With("description", none) == pinned.With("description", none) {
		path += "/description"
	}
	w.redactions = append(w.redactions, acs.Redaction{Path: path, Replacement: withheldText})
}

// withhold adds the withheld tools to the verdict on a list, and returns its result.
func (j *judgement) withhold(v *policy.Verdict) acs.Result {
	w := j.withheld
	if w.tools == nil || j.g.config.Observe || v.Decision == acs.Deny {
		return j.fit(j.policy, v)
	}
	v.ReasonCodes = slices.Concat(v.ReasonCodes, w.codes)
	v.Reasoning = strings.TrimSpace(v.Reasoning + " Some tools are withheld until a person approves them; see `guardian pins list`.")
	// An ask cannot carry redactions, and a list that is redacted as one text would still hold the tools.
	coversList := func(r acs.Redaction) bool { return r.Path == "/result" }
	if !goesAhead(v.Decision) || slices.ContainsFunc(v.Edits.Redactions, coversList) {
		v.Decision = acs.Deny
		return j.fit(j.policy, v)
	}
	redacted, covered := map[string]bool{}, map[string]bool{}
	for _, r := range v.Edits.Redactions {
		redacted[r.Path] = true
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
	result := j.fit(j.policy, v)
	names, _ := acs.Marshal(w.tools) // they came from valid JSON
	result.PolicyData = result.PolicyData.With("withheld_tools", names)
	return result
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
			hides = hides || strings.ContainsFunc(text, func(r rune) bool { return inert.IsHidden(r) && !strings.ContainsRune("\n\r\t", r) })
			for word := range strings.FieldsFuncSeq(text, func(r rune) bool {
				return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
			}) {
				// Hosts put a prefix before a tool's name, as in mcp__mail__send_email.
				for part := range strings.SplitSeq(strings.Trim(word, "-."), "__") {
					names = names || isIdentifier(part) && others[foldName(part)] && !own[foldName(part)]
				}
			}
		}
		for code, found := range map[string]bool{"tool_hidden_characters": hides, "tool_names_other": names, "tool_shadows": others[foldName(tool.Tool)]} {
			if found {
				tools[i].Findings = append(tools[i].Findings, code)
			}
		}
		slices.Sort(tools[i].Findings)
	}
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
	return strings.ContainsAny(word, "_-.") || strings.LastIndexFunc(word, unicode.IsUpper) > 0 && strings.ContainsFunc(word, unicode.IsLower)
}
