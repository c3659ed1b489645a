package cacheaside

import (
	"context"
	"fmt"
	"slices"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/pattern"
)

// WithTags returns a view of c whose values carry the tags, as well as any that c has, so
// that [InvalidateTags] invalidates them. A view is cheap, and shares all else with c.
//
// A value keeps its tags whichever view reads or refreshes it. A view does not return a
// value that lacks one of its tags: it loads the key again, and stores it with the tags of
// both. Set stores only the view's own tags.
//
// A view has up to 32 tags, of 1 to 256 bytes each. Otherwise its reads and Sets fail with
// [redrally.ErrInvalid].
func (c *Cache[V]) WithTags(tags ...string) *Cache[V] {
	view := *c
	view.tags = union(c.tags, tags)
	switch {
	case view.tagsErr != nil:
	case len(view.tags) > maxTags:
		view.tagsErr = errs.Invalidf("WithTags was given %d tags; the limit is %d", len(view.tags), maxTags)
	default:
		view.tagsErr = checkTags(tags)
	}
	if len(view.tags) > 0 {
		c.local.listenForTags()
	}
	return &view
}

// InvalidateTags is [Cache.Invalidate] for every value that carries one of the tags, in all
// the caches that have c's prefix and tenant. Its cost does not depend on how many there are.
// Call it after the change is committed to the source.
//
// The local tiers of c's caches know of it when it returns, and others a moment later. After
// an error any of the tags may still stand, and the call is safe to repeat.
func InvalidateTags(ctx context.Context, c *redrally.Client, tags ...string) error {
	handle, err := pattern.Open(c, "cacheaside", "tags")
	if err != nil {
		return err
	}
	return invalidateTags(ctx, handle, tags, 0)
}

// InvalidateTags is the function [InvalidateTags] on c's Client, and so reaches other caches
// too. Unlike the function, it waits for Config.WaitReplicas.
func (c *Cache[V]) InvalidateTags(ctx context.Context, tags ...string) error {
	return invalidateTags(ctx, c.handle, tags, c.cfg.WaitReplicas)
}

func invalidateTags(ctx context.Context, handle *pattern.Handle, tags []string, replicas int) (err error) {
	ctx, span := handle.Begin(ctx, "invalidate_tags")
	defer span.Finish(&err)

	if err := checkTags(tags); err != nil {
		return err
	}
	// Only once Redis has forgotten them can the local copies not come back.
	defer noteTags(handle, tags)
	removals := &transport.Group{
		Kind: transport.Repeatable, Script: tagInvalidateScript, MaxWeight: maxWeight,
		Args: []string{tagChannel(handle)},
	}
	return removeAll(ctx, handle, tags, replicas, func(tag string) request {
		return call(removals, 1, handle.Keys.Key(keys.CacheTag, tag), tag)
	})
}

// tagChannel returns where invalidated tags are published.
func tagChannel(handle *pattern.Handle) string {
	return handle.Keys.Key(keys.CacheTagInvalidations, "tags")
}

func checkTags(tags []string) error {
	for i, tag := range tags {
		if err := errs.CheckText("the tag", tag, maxTagLen); err != nil {
			return fmt.Errorf("tags[%d]: %w", i, err)
		}
	}
	return nil
}

// union returns the tags in a new slice, sorted and without repeats.
func union(lists ...[]string) []string {
	tags := slices.Concat(lists...)
	slices.Sort(tags)
	return slices.Compact(tags)
}

// replacing returns the tags for a value that is loaded in place of rec: its own and, unless
// they are too many, those that rec passes on.
func replacing(rec record, own []string) []string {
	if len(rec.stamps) == 0 || rec.invalidated {
		return own
	}
	if tags := union(own, rec.stamps.tags()); len(tags) <= maxTags {
		return tags
	}
	return own
}
