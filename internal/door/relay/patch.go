package relay

import (
	"bytes"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

// ErrUnusable says that a change does not fit the document.
var ErrUnusable = errors.New("the Guardian asked for a change that cannot be made to this message")

// A Patch is a set of changes to a document, in terms of its view. What they do not
// reach stays as it was written. The zero Patch changes nothing.
type Patch struct {
	root     change
	overlaps bool
}

// A change is what becomes of one value.
type change struct {
	value    acs.Value // replaces it
	redacted bool      // value is the replacement of a redaction
	drop     bool
	creates  bool // it may be absent
	within   map[string]*change
}

func (c *change) child(name string) *change {
	if c.within == nil {
		c.within = map[string]*change{}
	}
	if c.within[name] == nil {
		c.within[name] = new(change)
	}
	return c.within[name]
}

// Path returns the member names and indexes of a JSON pointer.
func Path(pointer string) []string { return slices.Collect(jsontext.Pointer(pointer).Tokens()) }

// Redact replaces the value at a path, which must exist (section 6.3). A replacement
// is a string. But an object or an array whose replacement is the JSON text of one
// stays an object or an array: that is how a Guardian hides the name of a member.
func (p *Patch) Redact(path []string, replacement string) {
	at := &p.root
	for _, name := range path {
		p.overlaps = p.overlaps || at.redacted
		at = at.child(name)
	}
	p.overlaps = p.overlaps || at.within != nil
	at.value, at.redacted = acs.Quote(replacement), true
}

// Set puts a value at a path, and makes the objects on the way if they are absent or
// null. Other changes below that path are made in the new value.
func (p *Patch) Set(path []string, value acs.Value) {
	at := &p.root
	for _, name := range path {
		at = at.child(name)
		at.creates = true
	}
	at.value, at.redacted = value, false
}

// Drop removes the member or element at a path.
func (p *Patch) Drop(path []string) {
	at := &p.root
	for _, name := range path {
		at = at.child(name)
	}
	at.drop = true
}

// Apply returns the document's JSON with all of a patch's changes, or [ErrUnusable].
func (d Document) Apply(p *Patch) (jsontext.Value, error) {
	if p.overlaps {
		return nil, ErrUnusable
	}
	if p.root.within == nil && p.root.value.IsZero() {
		return d.JSON, nil
	}
	return patcher{strings.NewReplacer(d.media...)}.apply(&p.root, bytes.TrimSpace(d.JSON))
}

// A patcher makes changes in the JSON of one document.
type patcher struct{ media *strings.Replacer }

// apply returns a value as changed, or nil if it is dropped.
func (p patcher) apply(c *change, old jsontext.Value) (jsontext.Value, error) {
	switch digits := c.within[acs.BigNumberMember]; {
	case c.drop:
		return nil, nil
	case old == nil && !c.creates:
		return nil, ErrUnusable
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
		return nil, ErrUnusable
	}
	var parts [][]byte
	add := func(name string, value jsontext.Value) (err error) {
		if c := changes[name]; c != nil {
			value, err = p.apply(c, value)
		}
		if value != nil && isObject {
			parts = append(parts, slices.Concat(acs.Quote(name).Bytes(), []byte(":"), value))
		} else if value != nil {
			parts = append(parts, value)
		}
		return err
	}
	absent := maps.Clone(changes)
	for name, value := range children(container) {
		delete(absent, name)
		if err := add(name, value); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(absent)) {
		if !isObject {
			return nil, ErrUnusable
		}
		if err := add(name, nil); err != nil {
			return nil, err
		}
	}
	return slices.Concat(container[:1], bytes.Join(parts, []byte(",")), container[len(container)-1:]), nil
}

// replacementFor returns the object or array that a replacement spells out, if old is
// of the same kind, and otherwise the replacement.
func replacementFor(old jsontext.Value, replacement acs.Value) acs.Value {
	if kind := old.Kind(); kind == '{' || kind == '[' {
		spelt, err := Read([]byte(replacement.Text()))
		if err == nil && spelt.JSON.Kind() == kind {
			return spelt.View
		}
	}
	return replacement
}

// hiddenNumber matches an [acs.BigNumber] whose digits were redacted. Its group is the string.
var hiddenNumber = regexp.MustCompile(`\{"` + acs.BigNumberMember + `":("[^"\\]*\[REDACTED[^"\\]*")\}`)

// restore turns part of a view back into JSON, with its numbers and its media.
func (p patcher) restore(view acs.Value) jsontext.Value {
	text := bigNumber.ReplaceAllString(view.String(), "$2")
	text = hiddenNumber.ReplaceAllString(text, "$1")
	return jsontext.Value(p.media.Replace(text))
}
