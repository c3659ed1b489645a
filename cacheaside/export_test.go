package cacheaside

import "time"

// Waiting returns the number of callers on key's flight, or -1 if it has none.
func (c *Cache[V]) Waiting(key string) int {
	c.flights.mu.Lock()
	defer c.flights.mu.Unlock()
	if f := c.flights.byKey[key]; f != nil {
		return int(f.callers.Load())
	}
	return -1
}

// LocalTierIsLive reports whether the local tier hears invalidations.
func (c *Cache[V]) LocalTierIsLive() bool { return c.local.current() != nil }

// LocalTierHearsTags reports whether the local tier hears tags' invalidations.
func (c *Cache[V]) LocalTierHearsTags() bool { return moment(c.local.tagsHeard.Load()) != always }

// SetLocalTierHearsTags tells the local tier what the subscription to tags would.
func (c *Cache[V]) SetLocalTierHearsTags(live bool) { c.local.setTagsLive(live) }

// RecheckEvery sets how often waiters look without being woken. Call it before any Get.
func (c *Cache[V]) RecheckEvery(d time.Duration) { c.recheck = d }
