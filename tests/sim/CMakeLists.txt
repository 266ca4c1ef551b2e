add_library(sim_world OBJECT cluster.c fake_worker.c hub.c main.c sim.c stored.c)
target_link_libraries(sim_world PUBLIC coordinator)
target_sources(sim_world INTERFACE $<TARGET_OBJECTS:sim_world>)

add_library(simulation OBJECT model.c reads.c)
target_link_libraries(simulation PUBLIC sim_world)

add_executable(simulate)
target_link_libraries(simulate PRIVATE simulation)
add_test(NAME sim COMMAND simulate 1 100)
add_test(NAME sim_hub_after_the_clock_went_back COMMAND simulate 4543 4543)

# Proof that the simulation can fail: the same program with one of the engine's files swapped for
# a copy that has a fault. Its test passes if a seed fails in the way that the fault predicts.
set(fault_host simulation)
function(picket_fault name file right wrong symptom)
  set(source ${PROJECT_SOURCE_DIR}/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(FIND "${text}" "${right}" at)
  if(at EQUAL -1)
    message(FATAL_ERROR "${file} no longer has the line that the fault ${name} replaces: ${right}")
  endif()
  string(REPLACE "${right}" "${wrong}" text "${text}")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${name}.new "${text}")
  configure_file(${CMAKE_CURRENT_BINARY_DIR}/${name}.new ${name}.c COPYONLY)
  add_executable(simulate_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  target_link_libraries(simulate_${name} PRIVATE ${fault_host})
  add_test(NAME sim_catches_${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/sim/find_symptom.sh
           $<TARGET_FILE:simulate_${name}> "${symptom}")
endfunction()

# A crash then keeps a key without its run.
picket_fault(seen_apart_from_run coordinator/gate/admit.c
  "entry->verdict = fire("
  "decide_remember(gate, read, entry); seen_flush(gate, &read->cache); store_commit(gate->store);
   entry->verdict = fire("
  "never fired")

# With one id for all polls of a source, an old poll's result passes for the present one's.
# That may repeat an item or hide one.
picket_fault(late_result coordinator/fleet/jobs.c
  "++fleet->next_id"
  "request->kind == MESSAGE_POLL ? hash_fast(request->poll.url, 0) : ++fleet->next_id"
  "(two runs|never fired)")

picket_fault(etag_past_deferred coordinator/gate/read.c
  "settled = read->counts.unstored == 0"
  "settled = true"
  "never fired")

picket_fault(deferred_stay_stored coordinator/gate/read.c
  "admit_stored(gate, read);"
  ""
  "never fired")

picket_fault(delete_after_cut_read coordinator/gate/read.c
  "read->feed = end->feed;"
  "read->feed = end->feed; if (end->status == END_FAILED) departures_judge(gate, read);"
  "never left")

picket_fault(upgrade_forgets coordinator/gate/upgrade.c
  "inherit(read, entry);"
  "(void)inherit;"
  "(two runs|should not have)")

picket_fault(effect_before_journal coordinator/cluster/leader.c
  "leader->sealed = true;"
  "leader->sealed = true; store_note_synced(store, position);"
  "(two runs|never fired|never finished|delivery id)")

picket_fault(deposed_goes_on coordinator/cluster/leader.c
  "now_ms < leader->renewed_ms + LEASE_MS - LEASE_MARGIN_MS"
  "now_ms > 0"
  "a deposed leader")

picket_fault(rename_forgets coordinator/engine/renames.c
  "registry_rename(parts->registry, carry->from, carry->to);"
  ""
  "two runs")

picket_fault(validators_of_another coordinator/schedule/fetches.c
  "lead->mixed |= validators != lead->validators;"
  ""
  "never fired")

picket_fault(never_in_step coordinator/schedule/timing.c
  "return tick_ms;"
  "return latest_ms;"
  "one request an interval")

picket_fault(push_in_poll_lost coordinator/engine/timers.c
  "workflow->timers.hastened = true;"
  "workflow->timers.hastened = !workflow->tasks.own;"
  "a push was not followed")

picket_fault(slows_without_end coordinator/schedule/slowing.c
  "top_ms = rule.max_every_ms /"
  "top_ms = 4 * rule.max_every_ms /"
  "beyond max_every")

picket_fault(pool_ignored coordinator/fleet/jobs.c
  "!worker_pool_equal(&worker->pool, &needs.pool)"
  "worker_pool_is_named(&worker->pool) && !worker_pool_is_named(&needs.pool)"
  "secret reached another worker")

add_subdirectory(gate)
add_subdirectory(lanes)
