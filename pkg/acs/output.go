package acs

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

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
	c, text := cutter{dropped: d.Dropped}, d.JSON
	if !text.IsValid() {
		return d, false
	}
	for c.maxString = min(limit/2, longestCut); c.maxString >= shortestCut; c.maxString /= 2 {
		shorter := c.cut(nil, rawjson.NewDecoder(text), "")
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

// cut appends the decoder's next value to out, shortened. The member is the name that the
// value has in its object. The text must be valid, so that reading it cannot fail.
func (c *cutter) cut(out []byte, in *jsontext.Decoder, member string) []byte {
	kind := in.PeekKind()
	if kind != '{' && kind != '[' {
		literal, _ := in.ReadValue()
		if kind == '"' && len(literal) > c.maxString && !isMedia(member, literal) {
			literal = Quote(cutMiddle(rawjson.Unquote(literal), c.maxString)).Bytes()
		}
		return append(out, literal...)
	}
	const bytesPerChild = 8
	limit := c.maxString / bytesPerChild
	_, _ = in.ReadToken()
	out = append(out, byte(kind))
	for n := 0; in.PeekKind() != '}' && in.PeekKind() != ']'; n++ {
		if 0 < n && n <= limit {
			out = append(out, ',')
		}
		// The first child beyond the limit stays and carries the marker, so that the
		// container cannot be written back as if it were whole.
		c.dropped = c.dropped || n == limit
		switch {
		case n > limit:
			_ = in.SkipValue()
		case kind == '{':
			name, _ := in.ReadValue()
			if n == limit {
				name = Quote(CutMarker).Bytes()
			}
			out = c.cut(append(append(out, name...), ':'), in, rawjson.Unquote(name))
		case n == limit:
			element, _ := in.ReadValue()
			out = c.cut(out, rawjson.NewDecoder(withMarker(element)), "")
		default:
			out = c.cut(out, in, "")
		}
	}
	end, _ := in.ReadToken()
	return append(out, byte(end.Kind()))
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
	head, tail = strings.ToValidUTF8(head, ""), strings.ToValidUTF8(tail, "") // less any split character
	end, _ := clearOfSecrets(text, len(head))
	_, start := clearOfSecrets(text, len(text)-len(tail))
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

// maxInlineMedia is the length of the longest image that stays in a view.
const maxInlineMedia = 4 << 10

// withoutMedia returns d with stand-ins in its view for images, sound and other
// binary files. No rule can read those, and they are most of what is too large.
func (d Document) withoutMedia() (Document, error) {
	text := rewriteLiterals(d.View.Bytes(), func(member string, literal jsontext.Value) []byte {
		if !isMedia(member, literal) {
			return nil
		}
		if d.Unread == "" {
			d.Unread = UnreadMedia
		}
		if len(literal) <= maxInlineMedia {
			return nil
		}
		standIn := fmt.Sprintf(`"[media %d, of %d bytes]"`, len(d.media)/2+1, len(literal))
		d.media = append(d.media, standIn, string(literal))
		return []byte(standIn)
	})
	var err error
	if d.media != nil {
		d.View, err = Parse(text)
	}
	return d, err
}

const base64Characters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=\r\n"

var (
	dataURL = regexp.MustCompile(`^data:(?:image/|audio/|video/|application/pdf)[\w.+-]*;base64,`)
	// binaryMembers are where MCP and the hosts put a file's bytes.
	binaryMembers = []string{"data", "blob", "base64"}
	mediaTypes    = []string{"image/", "audio/", "video/", "application/pdf", "application/ogg"}
)

// isMedia reports whether a JSON literal is a binary file in base64. What a result
// calls an image is not enough, or any text could pass unread under that name.
func isMedia(member string, literal jsontext.Value) bool {
	const sniffed = 64 // characters, which hold any format's signature
	if literal.Kind() != '"' || len(literal) < sniffed {
		return false
	}
	text := rawjson.Unquote(literal)
	header := dataURL.FindString(text[:min(len(text), sniffed)])
	text = text[len(header):]
	if strings.TrimLeft(text, base64Characters) != "" || strings.Contains(text, "\n") && !isEvenlyWrapped(text) {
		return false
	}
	start, _ := base64.StdEncoding.DecodeString(text[:min(len(text), sniffed)]) // as much as decodes
	kind := http.DetectContentType(start)
	if slices.ContainsFunc(mediaTypes, func(prefix string) bool { return strings.HasPrefix(kind, prefix) }) {
		return true
	}
	// A format without a known signature counts by its place.
	isPlaced := header != "" || slices.Contains(binaryMembers, member)
	return isPlaced && len(text) > maxInlineMedia && secret.Find(text) == nil
}

// isEvenlyWrapped reports whether text is broken as encoders break base64:
// into long lines of one width. A list of words is not.
func isEvenlyWrapped(text string) bool {
	const narrowest = 60
	width, ended := 0, false
	for line := range strings.Lines(strings.TrimSpace(text)) {
		width = cmp.Or(width, len(line))
		if ended || width < narrowest || len(line) > width {
			return false
		}
		ended = len(line) < width
	}
	return true
}
