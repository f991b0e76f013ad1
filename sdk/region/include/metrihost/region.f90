! Marks the parts of a Fortran program for `metrihost run`: see metrihost_fortran(3).
!
! The module holds only interfaces. For a compiler that cannot read the installed metrihost.mod,
! compile this file with the program.
module metrihost
    use, intrinsic :: iso_c_binding, only: c_int, c_intptr_t
    use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
    implicit none
    private :: c_int, c_intptr_t, int32, int64, real32, real64

    type, bind(c) :: metrihost_handle
        integer(c_intptr_t) :: address = 0
    end type

    interface metrihost_begin
        subroutine metrihost_f_begin(name)
            character(*), intent(in) :: name
        end subroutine
        subroutine metrihost_f_begin_handle(handle)
            import
            type(metrihost_handle), intent(in) :: handle
        end subroutine
    end interface

    interface metrihost_end
        subroutine metrihost_f_end(name)
            character(*), intent(in) :: name
        end subroutine
        subroutine metrihost_f_end_handle(handle)
            import
            type(metrihost_handle), intent(in) :: handle
        end subroutine
    end interface

    interface metrihost_begin_phase
        subroutine metrihost_f_begin_phase(name)
            character(*), intent(in) :: name
        end subroutine
    end interface

    interface metrihost_begin_iteration
        subroutine metrihost_f_begin_iteration4(name, iteration)
            import
            character(*), intent(in) :: name
            integer(int32), intent(in) :: iteration
        end subroutine
        subroutine metrihost_f_begin_iteration8(name, iteration)
            import
            character(*), intent(in) :: name
            integer(int64), intent(in) :: iteration
        end subroutine
    end interface

    interface metrihost_handle_for
        subroutine metrihost_f_handle_for(name, handle)
            import
            character(*), intent(in) :: name
            type(metrihost_handle), intent(out) :: handle
        end subroutine
    end interface

    interface metrihost_set
        subroutine metrihost_f_set_int4(key, value)
            import
            character(*), intent(in) :: key
            integer(int32), intent(in) :: value
        end subroutine
        subroutine metrihost_f_set_int8(key, value)
            import
            character(*), intent(in) :: key
            integer(int64), intent(in) :: value
        end subroutine
        subroutine metrihost_f_set_real4(key, value)
            import
            character(*), intent(in) :: key
            real(real32), intent(in) :: value
        end subroutine
        subroutine metrihost_f_set_real8(key, value)
            import
            character(*), intent(in) :: key
            real(real64), intent(in) :: value
        end subroutine
        subroutine metrihost_f_set_string(key, value)
            character(*), intent(in) :: key, value
        end subroutine
    end interface

    interface metrihost_unset
        subroutine metrihost_f_unset(key)
            character(*), intent(in) :: key
        end subroutine
    end interface

    interface metrihost_metadata
        subroutine metrihost_f_metadata(key, value)
            character(*), intent(in) :: key, value
        end subroutine
    end interface

    interface metrihost_count
        subroutine metrihost_f_count(name, amount, unit)
            import
            character(*), intent(in) :: name
            real(real64), intent(in) :: amount
            character(*), intent(in), optional :: unit
        end subroutine
    end interface

    interface metrihost_gauge
        subroutine metrihost_f_gauge(name, value, unit)
            import
            character(*), intent(in) :: name
            real(real64), intent(in) :: value
            character(*), intent(in), optional :: unit
        end subroutine
    end interface

    interface metrihost_query
        subroutine metrihost_f_query(name, calls, seconds)
            import
            character(*), intent(in) :: name
            integer(int64), intent(out) :: calls
            real(real64), intent(out) :: seconds
        end subroutine
    end interface

    interface metrihost_current
        subroutine metrihost_f_current(name)
            character(*), intent(out) :: name
        end subroutine
    end interface

    interface
        subroutine metrihost_disable() bind(c)
        end subroutine
        subroutine metrihost_enable() bind(c)
        end subroutine
        subroutine metrihost_reset() bind(c)
        end subroutine
        integer(c_int) function metrihost_is_active() bind(c)
            import
        end function
    end interface
end module
