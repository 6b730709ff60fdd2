package store

import (
	"context"
	"time"
)

// Announcements is the queue of the approvals that a webhook is to be told of.
type Announcements struct{ s *Store }

// webhookPauses are the claims that say, for each receiver of webhooks, until when
// it has asked to be left alone.
const webhookPauses = "webhook_pause"

// Next takes an approval whose announcement is due, or returns nil, as it does while the
// receiver is paused. The approval is due again after the delay for its number of
// attempts, unless [Announcements.Done] is called. No two callers get the same attempt.
func (q Announcements) Next(
	ctx context.Context, receiver string, now time.Time, delay func(attempts int) time.Duration,
) (taken *Approval, err error) {
	const due = `SELECT id, attempts FROM guardian.asks WHERE announce_at <= $1 ORDER BY announce_at LIMIT 1`
	const take = `
		UPDATE guardian.asks SET attempts = attempts + 1, announce_at = $3
		WHERE id = $1 AND attempts = $2 AND announce_at IS NOT NULL RETURNING true`
	until, err := q.s.pausedUntil(ctx, receiver)
	for err == nil && taken == nil && !now.Before(until) {
		var id string
		var attempts int
		if err := q.s.row(ctx, due, timeArg(now)).Scan(&id, &attempts); err != nil {
			return nil, ignoreNoRows(err)
		}
		err = q.s.write(ctx, func(tx conn) error {
			won, err := value[bool](ctx, tx, take, id, attempts, timeArg(now.Add(delay(attempts))))
			if won {
				taken, err = tx.Approval(ctx, id, now)
			}
			return err
		})
	}
	return taken, err
}

// Done takes an approval off the queue.
func (q Announcements) Done(ctx context.Context, id string) error {
	return q.s.writeOne(ctx, `UPDATE guardian.asks SET announce_at = NULL WHERE id = $1`, id)
}

// Pause has every replica leave a receiver alone until some time, unless it is paused
// for longer. The approval that it turned away is due again then.
func (q Announcements) Pause(ctx context.Context, receiver, approvalID string, until time.Time) error {
	const postpone = `UPDATE guardian.asks SET announce_at = $2 WHERE id = $1 AND announce_at IS NOT NULL`
	pause := Claim{Kind: webhookPauses, Name: receiver, Value: until.UTC().AppendFormat(nil, time.RFC3339Nano)}
	return q.s.write(ctx, func(tx conn) error {
		if err := tx.exec(ctx, postpone, approvalID, timeArg(until)); err != nil {
			return err
		}
		known, err := tx.pausedUntil(ctx, receiver)
		if err != nil || known.After(until) {
			return err
		}
		return pause.apply(ctx, tx)
	}, pause.row())
}

// pausedUntil returns the time before which nothing may be sent to a receiver, or zero.
func (c conn) pausedUntil(ctx context.Context, receiver string) (until time.Time, err error) {
	pauses, err := c.Claims(ctx, webhookPauses, receiver)
	if pauses[receiver] != nil {
		err = until.UnmarshalText(pauses[receiver])
	}
	return until, err
}
