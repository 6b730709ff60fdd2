package mcpproxy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/door/relay"
	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
)

// toolResults are the places where a message may have a tool's result: in the reply
// to a call, in that to tasks/get, and in a notification about a task.
var toolResults = [][]string{{"result"}, {"result", "result"}, {"params", "result"}}

// modify returns a message as a result demands (section 6.3), or fails if any part of
// that cannot be done.
func modify(sent relay.Document, result acs.Result) (jsontext.Value, error) {
	changes := result.Modifications
	if changes.Content != nil || len(changes.Overrides) > 0 && sent.View.Get("method").Text() != toolsCall {
		return nil, relay.ErrUnusable
	}
	var p relay.Patch
	for name, value := range changes.Overrides {
		p.Set([]string{"params", "arguments", name}, value)
	}
	for _, r := range changes.Redactions {
		path := relay.Path(r.Path)
		// The params, the result and the error must stay objects, and the rest as it is.
		if len(path) < 2 && (!slices.Contains([]string{"/params", "/result", "/error"}, r.Path) || viewOf([]byte(r.Replacement)).Kind() != acs.Object) {
			return nil, relay.ErrUnusable
		}
		p.Redact(path, r.Replacement)
	}
	dropWithheld(&p, sent.View.Get("result"), result.PolicyData.Get("withheld_tools"))
	line, err := sent.Apply(&p)
	if err != nil || !strings.Contains(sent.View.String(), `"structuredContent":`) {
		return line, err
	}
	before := viewOf(sent.JSON)
	return edit(line, func(p *relay.Patch, after acs.Value) {
		for _, path := range toolResults {
			mirror(p, path, before.Get(path...), after.Get(path...))
		}
	})
}

// edit returns a line with the changes that a function makes, given the line's view.
func edit(line jsontext.Value, change func(*relay.Patch, acs.Value)) (jsontext.Value, error) {
	d, err := relay.Read(line)
	if err != nil {
		return nil, relay.ErrUnusable
	}
	var p relay.Patch
	change(&p, d.View)
	return d.Apply(&p)
}

// mirror carries the redaction of a result's text over to the copy in
// structuredContent. A rule may match only one of them: "pin": "1234" is one
// text in the first, and two harmless strings in the second.
func mirror(p *relay.Patch, path []string, before, after acs.Value) {
	original, structured := before.Get("structuredContent"), after.Get("structuredContent")
	if structured.IsZero() {
		return
	}
	blocks := maps.Collect(after.Get("content").Elements())
	copied, redacted := structured, map[string]string{}
	for i, block := range before.Get("content").Elements() {
		text, shown := block.Get("text").Text(), blocks[i].Get("text").Text()
		if text == shown {
			continue
		}
		redacted[text] = shown
		if viewOf([]byte(text)) == original {
			copied = hideLike(shown, original, copied)
		}
	}
	copied = copied.Rewrite(func(s string) string { return cmp.Or(redacted[s], s) })
	path = append(slices.Clip(path), "structuredContent")
	if copied.IsZero() {
		p.Drop(path)
	} else if copied != structured {
		p.Set(path, copied)
	}
}

// hideLike returns a redacted value without what the redacted JSON text of its
// original hides. It returns no value if that cannot be done.
func hideLike(text string, original, redacted acs.Value) acs.Value {
	if spelt := viewOf([]byte(text)); redacted == original || spelt == redacted {
		return spelt
	}
	if !jsontext.Value(text).IsValid(lenient...) {
		return acs.Value{}
	}
	isHidden := map[string]bool{}
	for s := range relay.QuoteNumbers(original).Strings() {
		isHidden[s] = true
	}
	in := jsontext.NewDecoder(strings.NewReader(text), lenient...)
	for token, err := in.ReadToken(); err == nil; token, err = in.ReadToken() {
		delete(isHidden, token.String())
	}
	redacted = redacted.Rewrite(func(s string) string {
		if isHidden[s] {
			return secret.Hidden
		}
		return s
	})
	for name := range redacted.Strings() {
		if isHidden[name] {
			return acs.Value{}
		}
	}
	return redacted
}

// dropWithheld takes the named tools out of a list, which a redaction cannot do.
func dropWithheld(p *relay.Patch, result, names acs.Value) {
	withheld := map[string]bool{}
	for name := range names.Strings() {
		withheld[name] = true
	}
	for i, tool := range result.Get("tools").Elements() {
		if withheld[tool.Get("name").Text()] {
			p.Drop([]string{"result", "tools", strconv.Itoa(i)})
		}
	}
	// The list is now one holder's, and an approval may change it at any time.
	if len(withheld) > 0 && !result.Get("ttlMs").IsZero() {
		p.Set([]string{"result", "ttlMs"}, viewOf([]byte("0")))
		p.Set([]string{"result", "cacheScope"}, acs.Quote("private"))
	}
}

// noteDropped adds a block to a tool's result which says that it has lost elements.
// Any other message has no place to say so, and is refused.
func noteDropped(line jsontext.Value) (jsontext.Value, error) {
	noted := false
	line, err := edit(line, func(p *relay.Patch, view acs.Value) {
		for _, path := range toolResults {
			path = append(slices.Clip(path), "content")
			content := view.Get(path...)
			if content.Kind() != acs.Array {
				continue
			}
			var blocks []acs.Value
			for _, block := range content.Elements() {
				blocks = append(blocks, block)
			}
			note := viewOf(fmt.Appendf(nil, `{"type":"text","text":%s}`, acs.Quote(relay.CutMarker)))
			p.Set(path, viewOf(encode(append(blocks, note))))
			noted = true
		}
	})
	if !noted {
		return nil, errTooLarge
	}
	return line, err
}
