package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

const (
	// SessionTail is how many of a session's last records its summary reads.
	SessionTail = 100
	// maxIndexLag is how far the recent_id of a row of session_index may be below the ID
	// of the session's last record. The trigger that writes the table has the same number.
	maxIndexLag = "4096"
)

// A Session sums up the records of one.
type Session struct {
	ID         string    `json:"session_id"`
	AgentID    string    `json:"agent_id"`
	KeyID      string    `json:"key_id"`
	UserID     string    `json:"user_id,omitempty"`
	ParentID   string    `json:"parent_session_id,omitempty"`
	StartedAt  time.Time `json:"started_at"`
	LastSeenAt time.Time `json:"last_seen_at"`
	Records    int64     `json:"records"`
	Ended      bool      `json:"ended"`
	Tainted    bool      `json:"tainted"`

	// These count among the last [SessionTail] records.
	Denials int `json:"recent_denials"`
	Asks    int `json:"recent_asks"`

	// MatchedSeq is the last record that meets the filter of a list.
	MatchedSeq int64 `json:"matched_seq,omitzero"`
}

// Session returns the summary of a session, or nil. Guardian's own streams have none.
func (b Browser) Session(ctx context.Context, id string) (*Session, error) {
	tail, err := b.Preceding(ctx, id, Newest, SessionTail)
	if tail == nil || id < " " {
		return nil, err
	}
	start := &tail[len(tail)-1]
	if start.Seq > 1 {
		start, err = first(ctx, b.c, scanBrief, selectBriefs+`WHERE session_id = $1 ORDER BY seq LIMIT 1`, textArg(id))
		if start == nil {
			return nil, err
		}
	}
	s := &Session{
		ID: id, AgentID: start.AgentID, KeyID: start.KeyID, UserID: start.UserID,
		StartedAt: start.Time, LastSeenAt: tail[0].Time, Records: tail[0].Seq,
	}
	s.Ended, err = value[bool](ctx, b.c, `SELECT ended FROM guardian.session_index WHERE session_id = $1`, textArg(id))
	if err != nil {
		return nil, err
	}
	for _, r := range slices.Backward(tail) {
		s.UserID, s.ParentID = cmp.Or(s.UserID, r.UserID), cmp.Or(s.ParentID, r.ParentSessionID)
		s.Tainted = s.Tainted || r.Taints || r.Tainted
		if r.Kind != auditchain.KindStep {
			continue
		}
		switch r.Decision {
		case acs.Deny:
			s.Denials++
		case acs.Ask:
			s.Asks++
		}
	}
	return s, nil
}

// A SessionList is one page of sessions.
type SessionList struct {
	Sessions []Session
	Next     string // Next is the cursor of the next page, or "" after the last.
	// GaveUpAt is set if the page is short because the search got only that far back.
	GaveUpAt time.Time
}

// selectLastRecords takes each session in the state $4 as it was at the ID $3, and
// selects the last records of the $2 latest up to the ID $1.
//
// The index knows a session's last record only to within maxIndexLag. So the query
// finds where $2 sessions are sure to have been passed, and looks up the last record
// of each session that may be above that, or that has gone on since $3.
const selectLastRecords = selectBriefs + `WHERE id IN (
	SELECT id FROM (
		SELECT (
			SELECT id FROM guardian.records WHERE session_id = s.session_id AND id <= $3 ORDER BY seq DESC LIMIT 1
		) AS id
		FROM guardian.session_index s
		WHERE ` + inState + ` AND (recent_id > $3 OR recent_id <= $1 AND recent_id > coalesce((
			SELECT recent_id FROM guardian.session_index WHERE ` + inState + ` AND recent_id <= $1 - ` + maxIndexLag + `
			ORDER BY recent_id DESC LIMIT 1 OFFSET $2
		), 0) - ` + maxIndexLag + `)
	) last WHERE id <= $1 ORDER BY id DESC LIMIT $2
) ORDER BY id DESC`

const inState = `($4 = '' OR ended = ($4 = 'ended'))`

// Sessions lists sessions by their last matching record, the latest first. The
// cursor leaves out what was recorded after the first page, so that a busy
// session does not move while the list is read.
//
// It reads the table of sessions, unless the filter asks for a record of some kind.
// Only a search of the records can find that.
func (b Browser) Sessions(ctx context.Context, f SessionFilter, page Page) (list SessionList, err error) {
	var top, from int64
	if page.After == "" {
		top, err = b.c.lastBefore(ctx, f.Until)
		from = top
	} else if _, err = fmt.Sscanf(page.After, "%d-%d", &top, &from); err != nil {
		err = ErrCursor
	}
	if err != nil {
		return list, err
	}
	records := b.Latest(ctx, from, f.Since)
	if f == (SessionFilter{State: f.State, Since: f.Since}) {
		records = backwards(ctx, b.c, selectLastRecords, from, f.Since, top, f.State)
	}

	seen, search := map[string]bool{}, startSearch()
	for r, err := range records {
		if err != nil {
			return SessionList{}, err
		}
		if !search.next() {
			list.Next, list.GaveUpAt = fmt.Sprintf("%d-%d", top, r.ID), r.Time
			break
		}
		if seen[r.SessionID] || !f.matches(r) {
			continue
		}
		seen[r.SessionID] = true
		s, err := b.Session(ctx, r.SessionID)
		if err != nil {
			return SessionList{}, err
		}
		if s == nil {
			continue
		}
		search.effort += queryEffort + int(min(s.Records, SessionTail))
		skip := f.State != "" && s.Ended != (f.State == "ended")
		if !skip && from < top && r.Seq < s.Records {
			skip, err = b.matchesLater(ctx, f, r, top, search)
			if err != nil {
				return SessionList{}, err
			}
		}
		if skip {
			continue
		}
		if len(list.Sessions) == page.Limit {
			list.Next = fmt.Sprintf("%d-%d", top, r.ID)
			break
		}
		s.MatchedSeq = r.Seq
		list.Sessions = append(list.Sessions, *s)
	}
	return list, nil
}

// matchesLater reports whether the session of r has a later match up to the ID top, by
// which an earlier page has listed it. Past maxEffort it says no: a session had better
// be listed twice than never.
func (b Browser) matchesLater(ctx context.Context, f SessionFilter, r Brief, top int64, s *search) (bool, error) {
	const query = selectBriefs + `WHERE session_id = $1 AND seq > $2 ORDER BY seq LIMIT $3`
	for size, limit := 4, s.effort+maxEffort; s.effort < limit; size *= 4 {
		later, err := collect(ctx, b.c, scanBrief, query, r.SessionID, r.Seq, size)
		s.effort += queryEffort + len(later)
		if len(later) == 0 {
			return false, err
		}
		for _, r = range later {
			if r.ID > top || f.matches(r) {
				return r.ID <= top, nil
			}
		}
	}
	return false, nil
}

// SaveSnapshot keeps the state of a session as it was at head.
func (s *Store) SaveSnapshot(ctx context.Context, head auditchain.Head, state []byte) error {
	return s.writeOne(ctx, `
		INSERT INTO guardian.snapshots (session_id, seq, hash, state) VALUES ($1, $2, $3, $4)
		ON CONFLICT (session_id) DO UPDATE SET seq = excluded.seq, hash = excluded.hash, state = excluded.state`,
		head.SessionID, head.Seq, head.Hash.Bytes(), state)
}

// Snapshot returns the state that was last saved for a session, or nil. One
// whose record is gone, as after a restore, does not count.
func (s *Store) Snapshot(ctx context.Context, session string) ([]byte, error) {
	return value[[]byte](ctx, s.conn, `
		SELECT state FROM guardian.snapshots JOIN guardian.records USING (session_id, seq, hash)
		WHERE session_id = $1`, session)
}
