# find_package(gpmu) gives the target gpmu::scope.
if(NOT TARGET gpmu::scope)
  get_filename_component(_gpmu_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
  add_library(gpmu::scope SHARED IMPORTED)
  set_target_properties(gpmu::scope PROPERTIES
    IMPORTED_LOCATION "${_gpmu_prefix}/lib/libgpmu_scope.so"
    IMPORTED_NO_SONAME TRUE
    INTERFACE_INCLUDE_DIRECTORIES "${_gpmu_prefix}/include")
  unset(_gpmu_prefix)
endif()
