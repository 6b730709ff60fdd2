package admission

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFloodOfSlowSignaturesStarvesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Config{})
		p := c.signers
		p.size = 1
		var served []string
		var requests sync.WaitGroup
		send := func(key, session string) {
			requests.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
				defer cancel()
				if leave, err := c.EnterSlowSigning(ctx, key, session); err == nil {
					served = append(served, key+session)
					time.Sleep(370 * time.Millisecond)
					leave()
				}
			})
			synctest.Wait()
		}
		for i := range 50 {
			send("a", "1")
			send("b", fmt.Sprint(i))
		}
		send("a", "2")
		send("c", "1")
		requests.Wait()
		if want := []string{"a1", "b0", "c1", "a2", "b1", "a1", "b2"}; !slices.Equal(served, want) || len(p.gates) > 0 {
			t.Errorf("served %v, want %v; %d gates are left", served, want, len(p.gates))
		}
	})
}
