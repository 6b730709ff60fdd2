package acs

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/text/rawjson"
)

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
	if strings.ContainsFunc(text, isNotBase64) || strings.Contains(text, "\n") && !isEvenlyWrapped(text) {
		return false
	}
	start, _ := base64.StdEncoding.DecodeString(text[:min(len(text), sniffed)]) // as much as decodes
	kind := http.DetectContentType(start)
	isKnown := slices.ContainsFunc(mediaTypes, func(prefix string) bool { return strings.HasPrefix(kind, prefix) })
	if isKnown {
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

func isNotBase64(r rune) bool {
	isAlphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !isAlphanumeric && !strings.ContainsRune("+/=\r\n", r)
}
