package acs

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/text/rawjson"
)

// ErrCannotModify says that a change does not fit the document.
var ErrCannotModify = errors.New("the Guardian asked for a change that cannot be made to this message")

// A Patch is a set of changes to a [Document], by paths of member names and indexes in
// its view. What they do not reach stays as it was written. The zero Patch changes nothing.
type Patch struct {
	root     change
	overlaps bool // one redaction lies within another
}

// A change says what becomes of one value.
type change struct {
	value    Value // the new value, if it has one
	redacted bool  // value is the replacement of a redaction
	drop     bool
	creates  bool // the old value may be absent
	within   map[string]*change
}

// trail returns the changes along a path, from the root to the path's end.
func (p *Patch) trail(path []string) []*change {
	trail := []*change{&p.root}
	for i, name := range path {
		parent := trail[i]
		if parent.within == nil {
			parent.within = map[string]*change{}
		}
		parent.within[name] = cmp.Or(parent.within[name], new(change))
		trail = append(trail, parent.within[name])
	}
	return trail
}

// Redact replaces the value at a path, which must exist (section 6.3). A replacement
// is a string. But an object or an array whose replacement is the JSON text of one
// stays an object or an array: that is how a Guardian hides the name of a member.
func (p *Patch) Redact(path []string, replacement string) {
	trail := p.trail(path)
	above, at := trail[:len(path)], trail[len(path)]
	isRedacted := func(c *change) bool { return c.redacted }
	p.overlaps = p.overlaps || at.within != nil || slices.ContainsFunc(above, isRedacted)
	at.value, at.redacted = Quote(replacement), true
}

// Set puts a value at a path, and makes the objects on the way if they are absent or
// null. Other changes below that path are made in the new value.
func (p *Patch) Set(path []string, value Value) {
	trail := p.trail(path)
	for _, c := range trail[1:] {
		c.creates = true
	}
	trail[len(path)].value, trail[len(path)].redacted = value, false
}

// Drop removes the member or element at a path.
func (p *Patch) Drop(path []string) { p.trail(path)[len(path)].drop = true }

// Apply returns the document with all of a patch's changes, or [ErrCannotModify].
func (d Document) Apply(p *Patch) (Document, error) {
	if p.root.within == nil && p.root.value.IsZero() {
		return d, nil
	}
	text, err := patcher{strings.NewReplacer(d.media...)}.apply(&p.root, bytes.TrimSpace(d.JSON))
	if err == nil {
		d, err = ReadDocument(text)
	}
	if err != nil || p.overlaps {
		return Document{}, ErrCannotModify
	}
	return d, nil
}

// A patcher makes changes in the JSON of one document.
type patcher struct{ media *strings.Replacer }

// apply returns a value as changed, or nil if it is dropped.
func (p patcher) apply(c *change, old jsontext.Value) (jsontext.Value, error) {
	switch digits := c.within[BigNumberMember]; {
	case c.drop:
		return nil, nil
	case old == nil && !c.creates:
		return nil, ErrCannotModify
	case old.Kind() == '0' && digits != nil:
		return p.apply(digits, old)
	case c.redacted:
		return p.restore(replacementFor(old, c.value)), nil
	case !c.value.IsZero():
		old = p.restore(c.value)
	case c.creates && (old == nil || old.Kind() == 'n'):
		old = jsontext.Value("{}")
	}
	if c.within == nil {
		return old, nil
	}
	return p.applyWithin(c.within, old)
}

func (p patcher) applyWithin(changes map[string]*change, container jsontext.Value) (jsontext.Value, error) {
	isObject := container.Kind() == '{'
	if !isObject && container.Kind() != '[' {
		return nil, ErrCannotModify
	}
	out, absent := rawjson.Builder{IsObject: isObject}, maps.Clone(changes)
	var err error
	for name, value := range rawjson.Children(container) {
		if c := changes[name]; c != nil {
			if value, err = p.apply(c, value); err != nil {
				return nil, err
			}
		}
		out.Add(name, value)
		delete(absent, name)
	}
	for _, name := range slices.Sorted(maps.Keys(absent)) {
		value, err := p.apply(absent[name], nil)
		if err != nil || !isObject {
			return nil, ErrCannotModify
		}
		out.Add(name, value)
	}
	return out.Value(), nil
}

// replacementFor returns the object or array that a replacement spells out, if old is
// of the same kind, and otherwise the replacement.
func replacementFor(old jsontext.Value, replacement Value) Value {
	if kind := old.Kind(); kind == '{' || kind == '[' {
		spelt, err := ReadDocument([]byte(replacement.Text()))
		if err == nil && spelt.JSON.Kind() == kind {
			return spelt.View
		}
	}
	return replacement
}

// hiddenNumber matches a [BigNumber] whose digits were redacted. Its group is the string.
var hiddenNumber = regexp.MustCompile(`\{"` + BigNumberMember + `":("[^"\\]*\[REDACTED[^"\\]*")\}`)

// restore turns part of a view back into JSON, with its numbers and its media.
func (p patcher) restore(view Value) jsontext.Value {
	text := bigNumber.ReplaceAllString(view.String(), "$2")
	text = hiddenNumber.ReplaceAllString(text, "$1")
	return jsontext.Value(p.media.Replace(text))
}
