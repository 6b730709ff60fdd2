package acs

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/text/rawjson"
)

// CutMarker stands where part of an output was taken out. A Guardian stops an agent
// that writes it back into a file.
const CutMarker = secret.Cut

const (
	// defaultSizeLimit is the size of a view that a Guardian with default settings takes.
	defaultSizeLimit = 4<<20 - 64<<10
	// shortestCut is the length below which no string is cut.
	shortestCut = 512
	// longestCut is the most that a cut leaves of a string. No model reads more.
	longestCut = 1 << 20
)

// Send has a tool's output judged. It calls send with d, less its media. While the
// Guardian refuses its size or cannot decide that much in time, it cuts the document and
// calls send again. It returns the last document that it sent, with what send returned.
//
// The send function puts the document's View in a step, and its Metadata beside it.
// Do not use Send for a call's arguments, which must be judged whole.
func (d Document) Send(send func(Document) (Result, error)) (Document, Result, error) {
	d, err := d.withoutMedia()
	if err != nil {
		return d, Result{}, err
	}
	for {
		result, err := send(d)
		size := len(d.View.String())
		// A Guardian may hang up on a large request before its refusal can be read.
		hungUp := err != nil && size > defaultSizeLimit &&
			!errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, ErrNotEvaluated)
		// A busy one may run out of time or memory on a large step, and still take a smaller one.
		tooMuch := size > 2*longestCut && slices.Contains(result.ReasonCodes, "not_recorded")
		if !hungUp && !tooMuch && !IsTooLarge(err) {
			return d, result, err
		}
		shorter, fits := d.cutTo(min(size/2, defaultSizeLimit))
		if !fits {
			return d, result, err
		}
		d = shorter
	}
}

// Metadata returns what a step that carries the view must add to its metadata.
func (d Document) Metadata() map[string]any {
	if d.Unread == "" {
		return map[string]any{}
	}
	return map[string]any{MetadataUnread: d.Unread}
}

// cutTo returns d with a view of at most limit bytes, and reports whether there is one.
// It halves the length that strings and lists may have until the whole fits.
func (d Document) cutTo(limit int) (Document, bool) {
	c := cutter{dropped: d.Dropped}
	text := d.JSON
	for c.maxString = min(limit/2, longestCut); c.maxString >= shortestCut; c.maxString /= 2 {
		shorter, err := c.cut(text)
		if err != nil {
			break
		}
		if len(shorter) == len(text) {
			continue
		}
		text = shorter
		cut, err := ReadDocument(text)
		if err == nil {
			cut.Unread, cut.Cut, cut.Dropped = UnreadText, true, c.dropped
			cut, err = cut.withoutMedia()
		}
		if err == nil && len(cut.View.String()) <= limit {
			return cut, true
		}
	}
	return d, false
}

// A cutter shortens the long strings, arrays and objects of a JSON text. Media stay whole.
type cutter struct {
	maxString int
	dropped   bool // some elements or members have been left out
}

func (c *cutter) cut(text jsontext.Value) (jsontext.Value, error) {
	var out bytes.Buffer
	in := jsontext.NewDecoder(bytes.NewBuffer(text))
	err := c.copyValue(in, jsontext.NewEncoder(&out, jsontext.PreserveRawStrings(true)), "")
	return bytes.TrimSpace(out.Bytes()), err
}

func (c *cutter) copyValue(in *jsontext.Decoder, out *jsontext.Encoder, member string) error {
	if kind := in.PeekKind(); kind == '{' || kind == '[' {
		return c.copyContainer(in, out, kind == '{')
	}
	literal, err := in.ReadValue()
	if err != nil {
		return err
	}
	if literal.Kind() == '"' && len(literal) > c.maxString && !isMedia(member, literal) {
		return out.WriteToken(jsontext.String(cutMiddle(rawjson.Unquote(literal), c.maxString)))
	}
	return out.WriteValue(literal)
}

func (c *cutter) copyContainer(in *jsontext.Decoder, out *jsontext.Encoder, isObject bool) error {
	const bytesPerChild = 8
	err := copyToken(in, out)
	for n := 0; err == nil && !atEnd(in); n++ {
		if n == c.maxString/bytesPerChild {
			err = c.dropRest(in, out, isObject)
			break
		}
		name := ""
		if isObject {
			token, err := in.ReadToken()
			if err != nil {
				return err
			}
			name = token.String()
			if err := out.WriteToken(token); err != nil {
				return err
			}
		}
		err = c.copyValue(in, out, name)
	}
	if err != nil {
		return err
	}
	return copyToken(in, out)
}

// dropRest leaves out the remaining children of a container. The first of them stays
// and carries the marker, so that the container cannot be written back as if it were whole.
func (c *cutter) dropRest(in *jsontext.Decoder, out *jsontext.Encoder, isObject bool) error {
	c.dropped = true
	first, err := in.ReadValue()
	switch {
	case err != nil:
	case isObject: // the first is a member's name
		err = out.WriteToken(jsontext.String(CutMarker))
		if err == nil {
			err = c.copyValue(in, out, "")
		}
	default:
		first, err = c.cut(withMarker(first))
		if err == nil {
			err = out.WriteValue(first)
		}
	}
	for err == nil && !atEnd(in) {
		err = in.SkipValue()
	}
	return err
}

// withMarker returns an element with the marker in place of its longest text, which is
// the one least likely to have a form that a schema prescribes. An element without
// any text is replaced whole.
func withMarker(element jsontext.Value) jsontext.Value {
	marker := Quote(CutMarker).Bytes()
	isText := func(member string, literal jsontext.Value) bool {
		isName := member == "" && element.Kind() == '{'
		return literal.Kind() == '"' && !isName && member != "type"
	}
	longest := 0
	rewriteLiterals(element, func(member string, literal jsontext.Value) []byte {
		if isText(member, literal) {
			longest = max(longest, len(literal))
		}
		return nil
	})
	if longest == 0 {
		return marker
	}
	return rewriteLiterals(element, func(member string, literal jsontext.Value) []byte {
		if isText(member, literal) && len(literal) == longest {
			longest = 0
			return marker
		}
		return nil
	})
}

func atEnd(in *jsontext.Decoder) bool { return in.PeekKind() == '}' || in.PeekKind() == ']' }

func copyToken(in *jsontext.Decoder, out *jsontext.Encoder) error {
	token, err := in.ReadToken()
	if err != nil {
		return err
	}
	return out.WriteToken(token)
}

// cutMiddle keeps about size bytes of text: its start and its end, which is where a
// log says what ran and how it ended.
func cutMiddle(text string, size int) string {
	if len(text) <= size {
		return text
	}
	head, tail := text[:size/2], text[len(text)-size/2:]
	// Whole lines are best, and whole words next, since rules match those.
	for _, breaks := range []string{"\n", " \t"} {
		if i := strings.LastIndexAny(head, breaks); i > len(head)/2 {
			head = head[:i+1]
			break
		}
	}
	for _, breaks := range []string{"\n", " \t"} {
		if i := strings.IndexAny(tail, breaks); i >= 0 && i < len(tail)/2 {
			tail = tail[i+1:]
			break
		}
	}
	end, start := len(head), len(text)-len(tail)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	end, _ = clearOfSecrets(text, end)
	_, start = clearOfSecrets(text, start)
	return text[:end] + CutMarker + "\n" + text[start:]
}

// clearOfSecrets returns the nearest places before and after an offset at which text
// can be cut. A Guardian would not recognise part of a secret, nor a secret without
// the name that stands before it.
func clearOfSecrets(text string, at int) (before, after int) {
	const longestSecret, longestName = 64 << 10, 256
	from := max(at-longestSecret, 0)
	before, after = at, at
	for _, span := range secret.Scan("", text[from:min(at+longestSecret, len(text))], secret.Likely) {
		start, end := from+span.Start, from+span.End
		if start-longestName < after && at < end {
			before, after = min(before, start), max(after, end)
		}
	}
	return before, after
}
