package guardian

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

// ExcerptBytes is how much of each end of a message [Guardian.Unreadable] looks at.
const ExcerptBytes = 16 << 10

// Unreadable returns the answer to a message that is too large, or cannot be read for
// another reason. It is given the message, or what there is of its two ends.
//
// If that looks like a step that brings content, its session is told of the loss.
// Nothing proves who sent it, so it can only make the session stricter.
func (g *Guardian) Unreadable(ctx context.Context, refusal *acs.Error, ends []byte) []byte {
	g.loseUnreadable(ctx, ends)
	return g.Refuse(refusal)
}

func (g *Guardian) loseUnreadable(ctx context.Context, message []byte) {
	found := findMembers(message)
	keys, methods := found.texts("key_id"), found.texts("method")
	key := slices.IndexFunc(keys, func(id string) bool { return g.config.Keys.Find(id) != nil })
	if key < 0 {
		return
	}
	for _, session := range found.texts("session_id") {
		if bytes.HasPrefix(bytes.TrimSpace(message), []byte("[")) && len(message) >= 2*ExcerptBytes {
			g.lose(ctx, loss{KeyID: keys[key], SessionID: session, InBatch: true}, nil)
		}
		for _, method := range methods {
			// A wrapped request repeats its MCP method in the payload.
			name, _ := acs.SplitMCP(method)
			l := loss{KeyID: keys[key], SessionID: session, Hook: hookOfLoss(method, slices.Contains(methods, name))}
			for _, l := range found.guess(l, name) {
				g.lose(ctx, l, nil)
			}
		}
	}
}

// guess returns l with each call or subagent that the message may be about.
// Those that the session does not await are passed over later.
func (found members) guess(l loss, mcpMethod string) (guesses []loss) {
	switch {
	case l.Hook == "" || l.Hook == acs.SubagentStart:
		return nil
	case l.Hook == acs.ToolCallResult:
		for _, id := range found.texts("request_id_ref") {
			l.CallID = strings.ToLower(id)
			guesses = append(guesses, l)
		}
	case mcpMethod == "tools/call":
		for _, id := range found["id"] {
			l.MCPID = mcpID(id)
			guesses = append(guesses, l)
		}
	}
	if guesses == nil {
		return []loss{l}
	}
	return guesses
}

// members holds values that were found in a message, by the names of their members.
// A name may have several: in a batch, or beside an output that is an object.
type members map[string][]acs.Value

// member matches the members that say whose step a message is. Inside a string,
// such as a tool's output, the quotes are escaped and do not match.
var member = regexp.MustCompile(`"(id|method|session_id|key_id|request_id_ref)"\s*:\s*(-?\d{1,20}|"(?:[^"\\]|\\.){1,1000}")`)

// findMembers returns the values that stand nearest to the ends of a message, where
// the envelope is. An output in its middle may have members of the same names.
func findMembers(message []byte) members {
	const perEnd = 3
	found := members{}
	tail := member.FindAllSubmatch(message[max(len(message)-ExcerptBytes, 0):], -1)
	slices.Reverse(tail)
	for _, matches := range [][][][]byte{member.FindAllSubmatch(message[:min(len(message), ExcerptBytes)], -1), tail} {
		taken := map[string]int{}
		for _, match := range matches {
			name := string(match[1])
			value, err := acs.Parse(match[2])
			if taken[name]++; err == nil && taken[name] <= perEnd && !slices.Contains(found[name], value) {
				found[name] = append(found[name], value)
			}
		}
	}
	return found
}

func (found members) texts(name string) (texts []string) {
	for _, value := range found[name] {
		if text := value.Text(); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}
