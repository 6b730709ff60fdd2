package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

const (
	// SessionTail is how many of a session's last records its summary reads.
	SessionTail = 100
	// searchEffort is how many records one page of sessions may read, and
	// queryEffort is what a query counts for.
	searchEffort, queryEffort = 20_000, 10
	// searchTime ends a page sooner on a slow store, so that it is short and no error.
	searchTime = 5 * time.Second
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

// Session returns the summary of a session, or nil. Guardian's own streams are none.
func (c conn) Session(ctx context.Context, id string) (*Session, error) {
	tail, err := c.Preceding(ctx, id, Newest, SessionTail)
	if tail == nil || id < " " {
		return nil, err
	}
	start := tail[len(tail)-1]
	if start.Seq > 1 {
		opening, err := c.Preceding(ctx, id, 2, 1)
		if err != nil {
			return nil, err
		} else if opening != nil {
			start = opening[0]
		}
	}
	s := &Session{ID: id, AgentID: start.AgentID, KeyID: start.KeyID, UserID: start.UserID, StartedAt: start.Time, LastSeenAt: tail[0].Time, Records: tail[0].Seq}
	for _, b := range slices.Backward(tail) {
		s.UserID, s.ParentID, s.Tainted = cmp.Or(s.UserID, b.UserID), cmp.Or(s.ParentID, b.ParentSessionID), s.Tainted || b.Taints || b.Tainted
		s.Ended = s.Ended && b.Kind != auditchain.KindHello // which reopens it
		if b.Kind != auditchain.KindStep {
			continue
		}
		s.Ended = s.Ended || b.Hook == acs.SessionEnd || slices.Equal(b.ReasonCodes, []string{"session_ended"})
		switch b.Decision {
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
	Next     string // the cursor of the next page; "" after the last
	// GaveUpAt is set if the page is short because the search got only that far back.
	GaveUpAt time.Time
}

// ErrCursor is a cursor that no list gave.
var ErrCursor = errors.New("the cursor is not one that this list gave; start again without it")

// Sessions lists sessions by their last matching record, the latest first. The
// cursor leaves out what was recorded after the first page, so that a busy
// session does not move while the list is read.
func (c conn) Sessions(ctx context.Context, f SessionFilter, page Page) (list SessionList, err error) {
	var top, from int64
	if page.After == "" {
		top, err = c.lastBefore(ctx, f.Until)
		from = top
	} else if _, err = fmt.Sscanf(page.After, "%d-%d", &top, &from); err != nil {
		err = ErrCursor
	}
	if err != nil {
		return list, err
	}

	seen, effort, start := map[string]bool{}, 0, time.Now()
	for b, err := range c.Latest(ctx, from, f.Since) {
		if err != nil {
			return SessionList{}, err
		}
		effort++
		if searchIsOver(effort, start) {
			list.Next, list.GaveUpAt = fmt.Sprintf("%d-%d", top, b.ID), b.Time
			break
		}
		if seen[b.SessionID] || !f.matches(b) {
			continue
		}
		seen[b.SessionID] = true
		s, err := c.Session(ctx, b.SessionID)
		if err != nil {
			return SessionList{}, err
		} else if s == nil {
			continue
		}
		effort += queryEffort + int(min(s.Records, SessionTail))
		if f.State != "" && s.Ended != (f.State == "ended") {
			continue
		}
		if from < top && b.Seq < s.Records {
			listed, read, err := c.matchesLater(ctx, f, b, top)
			if effort += read; err != nil {
				return SessionList{}, err
			} else if listed {
				continue
			}
		}
		if len(list.Sessions) == page.Limit {
			list.Next = fmt.Sprintf("%d-%d", top, b.ID)
			break
		}
		s.MatchedSeq = b.Seq
		list.Sessions = append(list.Sessions, *s)
	}
	return list, nil
}

// matchesLater reports whether the session of b has a later match up to the ID
// top, by which an earlier page has listed it. Past the bound it says no: a
// session had better be listed twice than never.
func (c conn) matchesLater(ctx context.Context, f SessionFilter, b Brief, top int64) (found bool, read int, err error) {
	for size := int64(4); read < searchEffort; size *= 4 {
		later, err := collect(ctx, c, scanBrief, selectBriefs+`WHERE session_id = $1 AND seq > $2 ORDER BY seq LIMIT $3`, b.SessionID, b.Seq, size)
		if read += queryEffort + len(later); len(later) == 0 {
			return false, read, err
		}
		for _, b = range later {
			if b.ID > top || f.matches(b) {
				return b.ID <= top, read, nil
			}
		}
	}
	return false, read, nil
}
