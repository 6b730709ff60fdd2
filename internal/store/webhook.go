package store

import (
	"context"
	"time"
)

// webhookPauses are the claims that say, for each receiver of webhooks, until when
// it has asked to be left alone.
const webhookPauses = "webhook_pause"

// AnnouncementsPausedUntil returns the time before which nothing may be sent to a
// receiver, or the zero time.
func (c conn) AnnouncementsPausedUntil(ctx context.Context, receiver string) (until time.Time, err error) {
	pauses, err := c.Claims(ctx, webhookPauses, receiver)
	if err != nil || pauses[receiver] == nil {
		return until, err
	}
	err = until.UnmarshalText(pauses[receiver])
	return until, err
}

// PauseAnnouncements has every replica leave a receiver alone until some time, unless
// it is paused for longer. The approval that it turned away is due again then.
func (s *Store) PauseAnnouncements(ctx context.Context, receiver, approvalID string, until time.Time) error {
	pause := Claim{Kind: webhookPauses, Name: receiver, Value: until.UTC().AppendFormat(nil, time.RFC3339Nano)}
	return s.write(ctx, func(tx conn) error {
		err := tx.exec(ctx, `UPDATE guardian.asks SET announce_at = $2 WHERE id = $1 AND announce_at IS NOT NULL`,
			approvalID, timeArg(until))
		if err != nil {
			return err
		}
		known, err := tx.AnnouncementsPausedUntil(ctx, receiver)
		if err != nil || known.After(until) {
			return err
		}
		return pause.apply(ctx, tx)
	}, pause.row())
}
