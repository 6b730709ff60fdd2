package mcpproxy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

var errUnusable = errors.New("the Guardian asked for a change that cannot be made to this message")

// A patch is a tree of changes to JSON. What it does not reach stays as it was written.
type patch struct {
	value   jsontext.Value // replaces what is here, before the children apply
	drop    bool
	creates bool // what is here may be absent
	within  map[string]*patch
}

func (p *patch) at(path ...string) *patch {
	for _, step := range path {
		if p.within == nil {
			p.within = map[string]*patch{}
		}
		if p.within[step] == nil {
			p.within[step] = new(patch)
		}
		p = p.within[step]
	}
	return p
}

// apply returns raw as changed, or nil if it is dropped.
func (p *patch) apply(raw jsontext.Value) (_ jsontext.Value, err error) {
	switch {
	case p.drop:
		return nil, nil
	case raw == nil && !p.creates:
		return nil, errUnusable
	case p.value != nil:
		raw = p.value
	case raw == nil:
		raw = jsontext.Value("{}")
	}
	if p.within == nil {
		return raw, nil
	}
	var elements []jsontext.Value
	if raw.Kind() == '[' && json.Unmarshal(raw, &elements) == nil {
		for step, change := range p.within {
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(elements) {
				return nil, errUnusable
			}
			if elements[i], err = change.apply(elements[i]); err != nil {
				return nil, err
			}
		}
		return json.Marshal(slices.DeleteFunc(elements, func(v jsontext.Value) bool { return v == nil }))
	}
	var members map[string]jsontext.Value
	if raw.Kind() != '{' || json.Unmarshal(raw, &members) != nil {
		return nil, errUnusable
	}
	for name, change := range p.within {
		if members[name], err = change.apply(members[name]); err != nil {
			return nil, err
		} else if members[name] == nil {
			delete(members, name)
		}
	}
	return json.Marshal(members, json.Deterministic(true))
}

// modify returns m as a result demands (section 6.3), or fails if any part of that cannot be done.
func modify(m *message, result acs.Result) (jsontext.Value, error) {
	changes := result.Modifications
	if changes.Content != nil || len(changes.Overrides) > 0 && m.method != toolsCall {
		return nil, errUnusable
	}
	var p patch
	for name, value := range changes.Overrides {
		p.at("params", "arguments").creates = true
		*p.at("params", "arguments", name) = patch{value: value.Bytes(), creates: true}
	}
	for _, r := range changes.Redactions {
		path := slices.Collect(jsontext.Pointer(r.Path).Tokens())
		if len(path) < 2 {
			return nil, errUnusable
		}
		if at := p.at(path...); at.within == nil {
			at.value = acs.Quote(r.Replacement).Bytes()
		} else {
			return nil, errUnusable // they overlap
		}
	}
	mirror(&p, m.view, changes.Redactions, "result")
	mirror(&p, m.view, changes.Redactions, "result", "result") // of a task
	dropWithheld(&p, m.view.Get("result"), result.PolicyData.Get("withheld_tools"))
	return p.apply(m.raw)
}

// mirror carries the redaction of a result's text over to the copy in
// structuredContent. A rule may match only one of them: "password": "x" is a
// secret as text, but as a member it is two harmless strings.
func mirror(p *patch, message acs.Value, redactions []acs.Redaction, path ...string) {
	result := message.Get(path...)
	structured := result.Get("structuredContent")
	if structured.IsZero() {
		return
	}
	replacements, redacted := map[string]string{}, map[string]string{}
	for _, r := range redactions {
		replacements[r.Path] = r.Replacement
	}
	for i, block := range result.Get("content").Elements() {
		replacement, ok := replacements[fmt.Sprintf("/%s/content/%d/text", strings.Join(path, "/"), i)]
		if !ok {
			continue
		}
		text := block.Get("text").Text()
		if redacted[text] = replacement; viewOf(jsontext.Value(text)) == structured {
			at := p.at(path...).at("structuredContent")
			// The copy becomes the redacted text. It goes if that is no longer
			// JSON, or lacks a redaction that was made in the copy alone.
			*at = patch{value: viewOf(jsontext.Value(replacement)).Bytes(), drop: at.within != nil && !isPatched(at, replacement)}
			at.drop = at.drop || len(at.value) == 0
			return
		}
	}
	if copied := structured.Rewrite(func(s string) string { return cmp.Or(redacted[s], s) }); copied != structured {
		if at := p.at(path...).at("structuredContent"); at.value == nil {
			at.value = copied.Bytes()
		}
	}
}

// isPatched reports whether JSON text is already as a patch would make it.
func isPatched(p *patch, text string) bool {
	patched, err := p.apply(jsontext.Value(text))
	return err == nil && viewOf(patched) == viewOf(jsontext.Value(text))
}

// dropWithheld takes the named tools out of a list, which a redaction cannot do.
func dropWithheld(p *patch, result, names acs.Value) {
	withheld := slices.Collect(names.Strings())
	for i, tool := range result.Get("tools").Elements() {
		if !slices.Contains(withheld, tool.Get("name").Text()) {
			continue
		}
		p.at("result", "tools", strconv.Itoa(i)).drop = true
		// The list is now one holder's, and an approval may change it at any time.
		if !result.Get("ttlMs").IsZero() {
			*p.at("result", "ttlMs") = patch{value: jsontext.Value("0")}
			*p.at("result", "cacheScope") = patch{value: jsontext.Value(`"private"`), creates: true}
		}
	}
}
