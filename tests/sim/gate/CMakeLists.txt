add_library(gate_simulation OBJECT deliveries.c operator.c outcome.c restore.c sources.c stream.c
  subjects.c)
target_link_libraries(gate_simulation PUBLIC sim_world)

add_executable(simulate_gate)
target_link_libraries(simulate_gate PRIVATE gate_simulation)
add_test(NAME sim_gate COMMAND simulate_gate 1 60)

set(fault_host gate_simulation)

picket_fault(reset_remembers coordinator/engine/commands.c
  "registry_resubscribe(parts->registry, workflow);"
  ""
  "never fired after a reset")

picket_fault(reset_keeps_ids coordinator/engine/registry.c
  "hash_mix(workflow->subscription.salt, floor)"
  "workflow->subscription.salt + floor"
  "dropped as a repeat")

picket_fault(pause_unstored coordinator/engine/registry.c
  "event_save(registry->events, workflow);\n    workflow->paused = paused;"
  "if (!paused) event_save(registry->events, workflow);\n    workflow->paused = paused;"
  "during a pause")

picket_fault(edit_floods coordinator/gate/edits.c
  "read->entries[i].hold = edit_flood;"
  "(void)edit_flood;"
  "rekeyed: .* two runs")

picket_fault(regroup_forgets coordinator/gate/edits.c
  "recognise(gate, read);"
  "(void)recognise;"
  "regrouped: .* two runs")

picket_fault(deferred_ignore_group coordinator/gate/deferred.c
  "!first->claimant.numbered && claim_load(gate, &first->item.key).run"
  "false"
  "group: .* (two runs|dropped as a repeat)")

picket_fault(deferred_change_lost coordinator/gate/admit.c
  "deferred_add(gate, claimant, true);"
  "(void)claimant;"
  "list: ")

picket_fault(deferred_not_stored coordinator/gate/admit.c
  "read->explain ? 0 : deferred_add(gate, &claimant, false) + 1"
  "0"
  "never fired")

picket_fault(missed_uncounted coordinator/gate/missed.c
  "read->counts.missed++;"
  "(void)read;"
  "counted as missed")

picket_fault(digest_drops_entry coordinator/runs/digest.c
  "run_record_put(runs->store, &record);"
  "(void)record;"
  "digest: .* never fired")

picket_fault(instance_not_updated coordinator/runs/instances.c
  "update(runs, &newest, item, now);"
  "(void)update;"
  "orders: instance")

picket_fault(stream_drops_backlog coordinator/engine/streams.c
  "if (stream->backlog_item == chunk->count) {"
  "if (stream->backlog_item <= chunk->count) {"
  "stream: .* never fired")

picket_fault(restore_reuses_ids coordinator/runs/archive.c
  "runs->counts.last_id = floor;"
  "(void)floor;"
  "(is used again|two delivery ids|two runs)")

picket_fault(restore_changes_ids coordinator/runs/steps/render.c
  "record_add_uint(&parts, context->record->replay);"
  "record_add_uint(&parts, context->record->id);"
  "new delivery id after a restore")
