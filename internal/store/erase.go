package store

import (
	"context"
	"fmt"
	"time"
)

// eraseBatch keeps each transaction too short to delay a decision.
const eraseBatch = 500

// Erase removes the payloads and the details of the selected records, and the text
// that other tables have from them. It calls progress with the number of payloads so far.
func (s *Store) Erase(ctx context.Context, which Selection, progress func(int64)) (erased int64, err error) {
	var args arguments
	session, during := which.where(&args)
	selected := session + during
	where := fmt.Sprint(selected, ` AND (payload IS NOT NULL OR details IS NOT NULL) AND id > $`, len(args)+1)
	next := fmt.Sprint(`
		SELECT count(kept), coalesce(max(id), 0) FROM (
			SELECT id, nullif(payload IS NOT NULL, false) AS kept FROM guardian.records
			WHERE `, where, ` ORDER BY id LIMIT `, eraseBatch, `) batch`)
	// A trigger erases the details with the payload.
	erase := fmt.Sprint(`UPDATE guardian.records SET payload = NULL WHERE `, where, ` AND id <= $`, len(args)+2)
	for after := int64(0); ; {
		var n, through int64
		if err := s.row(ctx, next, append(args, after)...).Scan(&n, &through); err != nil {
			return erased, err
		}
		if through == 0 {
			return erased, s.eraseCopies(ctx, selected, args)
		}
		if err := s.writeOne(ctx, erase, append(args, after, through)...); err != nil {
			return erased, err
		}
		after, erased = through, erased+n
		progress(erased)
	}
}

// eraseCopies removes from other tables the text of the records that meet a condition. A
// key or a bucket then shows as "#" and the start of its id, as one that was masked does.
func (s *Store) eraseCopies(ctx context.Context, selected string, args arguments) error {
	const masked = `'#' || substr(name, 1, 12)`
	reasons := `
		UPDATE guardian.asks SET reason = '' WHERE reason <> '' AND EXISTS (
			SELECT 1 FROM guardian.records WHERE session_id = asks.session_id AND seq = asks.seq AND ` + selected + `)`
	labels := `
		UPDATE guardian.reservations SET label = ` + masked + ` WHERE label <> ` + masked + ` AND EXISTS (
			SELECT 1 FROM guardian.records WHERE session_id = reservations.session_id
			AND lower(request_id) = reservations.request_id AND ` + selected + `)`
	// Many calls share a bucket. It keeps its name while one of them still shows that.
	const buckets = `
		UPDATE guardian.budgets SET bucket = ` + masked + ` WHERE bucket NOT IN ('', ` + masked + `) AND NOT EXISTS (
			SELECT 1 FROM guardian.charges c
			JOIN guardian.decisions d ON d.session_id = c.session_id AND lower(d.request_id) = c.request_id
			WHERE c.budget = budgets.name
			AND (d.payload IS NOT NULL OR budgets.bucket IN (d.key_id, d.agent_id, d.session_id)))`
	for _, statement := range []string{reasons, labels} {
		if err := s.writeOne(ctx, statement, args...); err != nil {
			return err
		}
	}
	if err := s.writeOne(ctx, buckets); err != nil {
		return err
	}
	if err := s.CloseLapsed(ctx, time.Now()); err != nil {
		return err
	}
	return s.db.Scrub(ctx, true)
}
