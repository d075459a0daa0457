rocmlir_unit_test(schedule-tests LINK RocmlirSchedule)
