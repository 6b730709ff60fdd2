package server

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/guardian/guardian/internal/observe/webhook"
)

func (s *Server) openWebhook() error {
	config := s.settings
	if config.WebhookURL == "" {
		return nil
	}
	var secret []byte
	var err error
	if text := os.Getenv("GUARDIAN_WEBHOOK_SECRET"); text == "" {
		secret, err = config.Keys().Own("webhook", 32)
	} else if secret, err = webhook.ParseSecret(text); err != nil {
		err = InputError{fmt.Errorf("GUARDIAN_WEBHOOK_SECRET: %w", err)}
	}
	s.webhook = &webhook.Sender{Store: s.Store, URL: config.WebhookURL, Secret: secret, Console: cmp.Or(config.AdminURL, s.AdminURL()), Now: time.Now}
	return err
}

func (s *Server) announceApprovals(ctx context.Context) error {
	if s.webhook != nil {
		s.every(ctx, webhook.Interval, "announcing", s.webhook.Deliver)
	}
	return nil
}
