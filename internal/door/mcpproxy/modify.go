package mcpproxy

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/text/rawjson"
	"github.com/guardian/guardian/pkg/acs"
)

// toolResults are the places where a message may have a tool's result: in the reply
// to a call, in that to tasks/get, and in a notification about a task.
var toolResults = [][]string{{"result"}, {"result", "result"}, {"params", "result"}}

// modify returns a message as a result demands (section 6.3), or fails if any part of
// that cannot be done.
func modify(sent acs.Document, result acs.Result) (acs.Document, error) {
	if slices.ContainsFunc(result.Modifications.Redactions, breaksEnvelope) {
		return acs.Document{}, acs.ErrCannotModify
	}
	modified, err := result.Modifications.ApplyToPayload(sent)
	if err != nil {
		return acs.Document{}, err
	}
	var p acs.Patch
	dropWithheld(&p, sent.View.Get("result"), result.PolicyData.Get("withheld_tools"))
	if strings.Contains(sent.View.String(), `"structuredContent":`) {
		before := viewOf(sent.JSON) // with its media
		for _, path := range toolResults {
			redactStructured(&p, path, before.Get(path...), modified.View.Get(path...))
		}
	}
	return modified.Apply(&p)
}

// breaksEnvelope reports whether a redaction would leave no JSON-RPC message. The params,
// the result and the error must stay objects, and the other members as they are.
func breaksEnvelope(r acs.Redaction) bool {
	if r.Path == "/params" || r.Path == "/result" || r.Path == "/error" {
		return viewOf([]byte(r.Replacement)).Kind() != acs.Object
	}
	return strings.Count(r.Path, "/") < 2
}

// redactStructured carries the redaction of a result's text over to the copy in
// structuredContent. A rule may match only one of them: "pin": "1234" is one
// text in the first, and two harmless strings in the second.
func redactStructured(p *acs.Patch, path []string, before, after acs.Value) {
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
	if !jsontext.Value(text).IsValid(rawjson.Lenient...) {
		return acs.Value{}
	}
	isHidden := map[string]bool{}
	for s := range original.QuoteNumbers().Strings() {
		isHidden[s] = true
	}
	in := rawjson.NewDecoder([]byte(text))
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
func dropWithheld(p *acs.Patch, result, names acs.Value) {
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
		p.Set([]string{"result", "ttlMs"}, jsonValue(0))
		p.Set([]string{"result", "cacheScope"}, acs.Quote("private"))
	}
}

// noteDropped adds a block to a tool's result which says that it has lost elements.
// Any other message has no place to say so, and is refused.
func noteDropped(line jsontext.Value) (jsontext.Value, error) {
	note := jsonValue(textBlock(acs.CutMarker))
	d, _ := acs.ReadDocument(line) // it has been read before
	var p acs.Patch
	noted := false
	for _, path := range toolResults {
		path = append(slices.Clip(path), "content")
		if content := d.View.Get(path...); content.Kind() == acs.Array {
			p.Set(path, jsonValue(append(elements(content), note)))
			noted = true
		}
	}
	if !noted {
		return nil, errTooLarge
	}
	d, err := d.Apply(&p)
	return d.JSON, err
}
