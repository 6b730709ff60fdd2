package store

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/guardian/guardian/pkg/acs"
)

// A PinState says whether what a pin covers may be used.
type PinState string

// The states of a pin.
const (
	Pinned     PinState = "pinned"
	Changed    PinState = "changed"    // something else has been seen since
	Unapproved PinState = "unapproved" // nothing has been pinned yet
)

// PinStates lists them all.
var PinStates = []PinState{Pinned, Changed, Unapproved}

// Held selects the pins that are changed or unapproved.
const Held PinState = "held"

// A PinKind is what a pin covers.
type PinKind string

// The kinds of pin.
const (
	ToolPin    PinKind = "tool"
	CommandPin PinKind = "command"
	VersionPin PinKind = "version"
)

// A Pin holds one thing about an MCP server to what it was. As a [Write] it
// makes or updates its row.
type Pin struct {
	ID     string   `json:"id"`
	Holder string   `json:"key_id"` // Holder is the first key of whoever uses the server.
	Server string   `json:"server"`
	Kind   PinKind  `json:"kind"`
	Tool   string   `json:"tool,omitempty"`
	State  PinState `json:"state"`

	Pinned Definition `json:"pinned,omitzero"`
	// Seen is the latest that differed from Pinned, or else the same.
	Seen     Definition `json:"seen"`
	SeenAt   time.Time  `json:"seen_at"`
	Findings []string   `json:"findings,omitempty"` // Findings are codes, about Seen.
	Approver string     `json:"approver,omitempty"` // Approver is "" if Pinned was pinned at first sight.
}

// A Definition is a tool, a command or a version, as a server had it.
type Definition struct {
	Digest string    `json:"digest"`
	Value  acs.Value `json:"value"`
}

// Subject names what p covers, for a reader.
func (p Pin) Subject() string { return strings.TrimSpace(string(p.Kind) + " " + p.Tool) }

// Diff returns the lines of a unified diff from what is pinned to what was seen.
func (p Pin) Diff() []string {
	indented := func(d Definition) []byte {
		text := jsontext.Value(d.Value.Bytes())
		if text.Indent(jsontext.WithIndent("  ")) != nil {
			return nil // it is absent
		}
		return append(text, '\n')
	}
	const headingLines = 3
	unified := diff.Diff("", indented(p.Pinned), "", indented(p.Seen))
	lines := strings.Split(strings.TrimSuffix(string(unified), "\n"), "\n")
	return lines[min(headingLines, len(lines)):]
}

func (p Pin) row() string { return "pin " + p.ID }

const pinColumns = `
	id, holder, server, kind, tool, state, pinned_digest, pinned, seen_digest, seen, seen_at, findings, approver`

func (p Pin) apply(ctx context.Context, c conn) error {
	return c.exec(ctx, `
		INSERT INTO guardian.pins (`+pinColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
		ON CONFLICT (id) DO UPDATE SET state = excluded.state, pinned_digest = excluded.pinned_digest,
			pinned = excluded.pinned, seen_digest = excluded.seen_digest, seen = excluded.seen,
			seen_at = excluded.seen_at, findings = excluded.findings, approver = excluded.approver`,
		p.ID, p.Holder, textArg(p.Server), p.Kind, textArg(p.Tool), p.State, p.Pinned.Digest, p.Pinned.Value.String(),
		p.Seen.Digest, p.Seen.Value.String(), timeArg(p.SeenAt), strings.Join(p.Findings, " "), textArg(p.Approver))
}

const selectPins = `SELECT ` + pinColumns + ` FROM guardian.pins `

func scanPin(rows *sql.Rows) (p Pin, err error) {
	var pinned, seen []byte
	var findings string
	err = rows.Scan(&p.ID, &p.Holder, &p.Server, &p.Kind, &p.Tool, &p.State, &p.Pinned.Digest, &pinned,
		&p.Seen.Digest, &seen, (*timeColumn)(&p.SeenAt), &findings, &p.Approver)
	if err == nil && len(pinned) > 0 {
		p.Pinned.Value, err = acs.Parse(pinned)
	}
	if err == nil {
		p.Seen.Value, err = acs.Parse(seen)
	}
	p.Findings = strings.Fields(findings)
	return p, err
}

// PinsByID returns those of the named pins that exist.
func (c conn) PinsByID(ctx context.Context, ids ...string) (map[string]Pin, error) {
	found, err := collectIn(ctx, c, scanPin, selectPins+`WHERE id IN`, ids)
	pins := map[string]Pin{}
	for _, pin := range found {
		pins[pin.ID] = pin
	}
	return pins, err
}

// Pins lists pins by holder and server. An empty state stands for all. The
// cursor of a pin is its ID.
func (b Browser) Pins(ctx context.Context, state PinState, page Page) ([]Pin, error) {
	const order = `holder, server, kind, tool, id`
	return collect(ctx, b.c, scanPin, selectPins+`WHERE ($1 = '' OR state = $1 OR $1 = 'held' AND state <> 'pinned')
		AND ($2 = '' OR (`+order+`) > (SELECT `+order+` FROM guardian.pins WHERE id = $2))
		ORDER BY `+order+` LIMIT $3`, state, textArg(page.After), page.Limit)
}

// ToolsElsewhere returns up to limit names of tools that a holder has seen on other servers.
func (s *Store) ToolsElsewhere(ctx context.Context, holder, server string, limit int) ([]string, error) {
	const query = `SELECT DISTINCT tool FROM guardian.pins
		WHERE holder = $1 AND server <> $2 AND kind = 'tool' LIMIT $3`
	return collect(ctx, s.conn, scanColumn[string], query, holder, textArg(server), limit)
}
